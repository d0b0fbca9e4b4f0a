"""What the four operations of a program do to each kind of value. None of this is trusted."""
