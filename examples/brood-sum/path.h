// Opening by a path of any length. The kernel takes at most PATH_MAX bytes at a time.
#pragma once
#include <brood/file.h>

// Is brood_open(). It holds two descriptors at most.
int path_open(const char *path, int flags);
