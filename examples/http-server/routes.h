#pragma once
#include "response.h"

// Writes the response to a request, refused or not.
int route(const struct exchange *exchange);
