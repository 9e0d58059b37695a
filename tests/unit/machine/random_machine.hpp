#pragma once

#include "runtime/machine/machine.hpp"

namespace rankbind {

// A normalised machine, from regular to as irregular as the Machine value allows. The same seed
// gives the same machine.
Machine random_machine(unsigned seed);

}  // namespace rankbind
