#pragma once
#include "response.h"

// Answers with the file that the request's path names, or with why it cannot.
int serve_file(const struct exchange *exchange);
