"""The compiled searches: their C++, its build, and the numbers that go in and come out."""
