// Allocation inside the library: brood_allocate(), brood_release() and this.
#pragma once
#include <brood/memory.h>

// Like calloc, it leaves the pages of a large block untouched where it can.
void *brood__allocate_zeroed(size_t size);
