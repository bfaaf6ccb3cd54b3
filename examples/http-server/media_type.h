#pragma once

// Returns the Content-Type for a file's name, by its extension in either case.
const char *media_type(const char *path);
