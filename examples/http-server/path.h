// From a request's path to a file, without leaving the root.
#pragma once
#include <stdbool.h>
#include <stddef.h>

// Undoes the percent-encoding of `length` bytes in place, and terminates them. Returns false if
// they are malformed, do not begin with '/', or hold a zero byte or a ".." segment.
bool decode_path(char *path, size_t length);

// Opens the directory to serve. Returns it, or an error made with brood_fail().
int open_root(const char *path);

// Opens a decoded path for reading. Returns the descriptor; -EXDEV if a link leads out of `root`;
// -ENOENT for a hidden name, such as ".git"; or another error.
int open_beneath(int root, const char *path);
