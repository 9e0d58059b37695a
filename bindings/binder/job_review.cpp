#include "bindings/binder/job_review.hpp"

#include <algorithm>

#include "runtime/support/text.hpp"

namespace rankbind {

std::string switch_address(const Environment& environment) {
  const auto address = lookup(environment, "SLURM_TOPOLOGY_ADDR");
  const auto pattern = lookup(environment, "SLURM_TOPOLOGY_ADDR_PATTERN");
  return address && pattern ? *address + " " + *pattern : "";
}

std::vector<Warning> review_job(const std::vector<HostNews>& hosts) {
  std::vector<Warning> warnings;
  if (hosts.empty()) {
    return warnings;
  }
  const auto [fewest, most] = std::ranges::minmax_element(hosts, {}, &HostNews::nic_count);
  if (fewest->nic_count != most->nic_count) {
    warnings.push_back(
        {fmt::format("{} has {} and {} has {}, which can make NCCL hang", most->name,
                     count_of(most->nic_count, "live fabric NIC"), fewest->name, fewest->nic_count),
         "mend the ports, or give --nics the ones that all hosts have"});
  }
  return warnings;
}

}  // namespace rankbind
