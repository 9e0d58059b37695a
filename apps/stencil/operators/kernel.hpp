#pragma once

#include <variant>

#include "apps/stencil/operators/dslash.hpp"
#include "apps/stencil/operators/heat.hpp"

namespace stencil {

struct ClearCells {
  Box box;
  View to;
  int components = 1;

  STENCIL_INLINE void operator()(const Point& cell) const {
    for (int component = 0; component < components; ++component) {
      to.at(cell)[component * to.component_stride] = 0;
    }
  }
};

struct CopyCells {
  Box box;
  View from;
  View to;
  int components = 1;

  STENCIL_INLINE void operator()(const Point& cell) const {
    for (int component = 0; component < components; ++component) {
      to.at(cell)[component * to.component_stride] =
          from.at(cell)[component * from.component_stride];
    }
  }
};

// Work as a plain value: a function to call for each cell of its box, in any order.
using Kernel = std::variant<ClearCells, CopyCells, HeatStart, HeatStep, RandomSpinors, RandomLinks,
                            ProjectSpinors, DslashStep>;

inline const Box& box_of(const Kernel& kernel) {
  return std::visit([](const auto& work) -> const Box& { return work.box; }, kernel);
}

}  // namespace stencil
