// Says how two calls that an alignment has paired differ.
#pragma once

#include "analysis/diff/alignment.h"

struct difference {
    enum aspect aspect;
    struct text argument; // its path, if the aspect has one
    struct text message;  // it calls the runs A and B
};

// It looks at the aspects from `first_aspect` on.
struct difference difference_describe(const struct run runs[2], const struct alignment *alignment,
                                      struct call_pair pair, enum aspect first_aspect);
void difference_free(struct difference *difference);
const char *aspect_name(enum aspect aspect);
