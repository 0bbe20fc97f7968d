#pragma once

// At -O2, g++ 16 reports an out-of-bounds subscript in a branch of xt::detail::get_permutations that is never taken.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
#include <xtensor/misc/xsort.hpp>
#pragma GCC diagnostic pop
