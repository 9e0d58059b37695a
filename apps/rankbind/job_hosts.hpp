// Which hosts a job takes, and how many ranks each gets.
#pragma once

#include <functional>
#include <vector>

#include "runtime/network/allocation.hpp"
#include "runtime/network/network.hpp"
#include "runtime/options/options.hpp"

namespace rankbind {

// From --hosts or --hostfile, else the current allocation, else this host. Throws InputError.
std::vector<OfferedHost> offered_hosts(const Options& options, const Environment& environment);

struct JobHosts {
  Network network;                    // the chosen hosts, in the order of the offer
  std::vector<std::size_t> ranks_on;  // by host
  std::vector<std::size_t> by_block;  // their indices, each block's together
  std::vector<Warning> warnings;
};

// `natural_count` gives the ranks for one host. It is called only where neither the options nor the
// offer tell. Throws InputError.
JobHosts take_hosts(std::vector<OfferedHost> offer, const Options& options,
                    const std::function<std::size_t()>& natural_count);

}  // namespace rankbind
