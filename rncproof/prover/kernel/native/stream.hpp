// Python and the kernel exchange flat arrays of doubles, in which a list follows its length.
#pragma once

#include <type_traits>
#include <vector>

class Reader {
 public:
  explicit Reader(const double *numbers) : next_(numbers) {}

  // Reads each field in turn: a number, a list, or a struct with a method `read`.
  template <class... Fields>
  void operator()(Fields &...fields) {
    (read(fields), ...);
  }

 private:
  template <class T>
  void read(T &field) {
    if constexpr (std::is_arithmetic_v<T>) {
      field = static_cast<T>(*next_++);
    } else {
      field.read(*this);
    }
  }

  template <class T>
  void read(std::vector<T> &list) {
    list.resize(static_cast<std::size_t>(*next_++));
    for (T &item : list) read(item);
  }

  const double *next_;
};

// A list with its length in front, which stays valid until the thread asks for another.
inline const double *answer(std::vector<double> numbers) {
  thread_local std::vector<double> kept;
  kept = std::move(numbers);
  kept.insert(kept.begin(), kept.size());
  return kept.data();
}

// The trees of a proof are in prefix order. A landing starts with the number of a box, or with one
// of these.
constexpr double CARRIED = -1, OPEN = -2, CUT = -3, SLICE = -4;
