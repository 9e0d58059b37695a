// Ranks that do not all take one GPU, and policies that leave nothing idle.
#include "runtime/claim/free_shares.hpp"
#include "tests/unit/planner/planning.hpp"

namespace rankbind {
namespace {

TEST(Roles, AllGpusAreSharedOutEvenWhereTheyDoNotDivide) {
  const Machine machine = built_in("vnuma-8gpu");
  const Policy all{.uses_all_gpus = true};
  EXPECT_EQ(gpus_of(plan_ranks(machine, 2, all)), "0-3 | 4-7");
  EXPECT_EQ(gpus_of(plan_ranks(machine, 3, all)), "0-2 | 3-5 | 6-7");
  EXPECT_EQ(gpus_of(plan_ranks(machine, 9, all)), gpus_of(plan_ranks(machine, 9)));
}

TEST(Roles, AClaimForManyCoresTakesAGpuThatHasThemFree) {
  const Machine machine = built_in("dgx-h100");
  const Policy policy{.cores_per_rank = 20};
  std::vector<Claim> held;
  for (int job = 0; job < 4; ++job) {
    held.push_back(find_free_shares(machine, unrestricted_job(machine, 1), policy, held).value());
    const NodePlan plan = plan_ranks(machine, 1, narrowed_to(held.back(), machine, policy));
    EXPECT_EQ(cores_in(machine, plan.placements[0].cpus).size(), 20U);
    EXPECT_EQ(all_of(plan.warnings), "");
  }
}

TEST(Roles, SharingThatIsMeantIsSilentAndNeighboursShare) {
  const Machine machine = built_in("gb200-nvl72");
  const NodePlan plan = plan_ranks(machine, 8, {.ranks_per_gpu = 2});
  EXPECT_EQ(gpus_of(plan), "0 | 0 | 1 | 1 | 2 | 2 | 3 | 3");
  EXPECT_EQ(all_of(plan.warnings), "");
  EXPECT_TRUE(mentions(all_of(plan_ranks(machine, 9, {.ranks_per_gpu = 2}).warnings), "allow 3"));
}

TEST(Roles, ARankWithNoGpuTakesSpareCoresAndMovesNoOther) {
  const Machine machine = built_in("accelerateai");
  const NodePlan usual = plan_ranks(machine, 8);
  const NodePlan plan = plan_ranks(machine, 9, {.cpu_only_ranks = {.listed = IndexSet::of({0})}});
  EXPECT_EQ(gpus_of(plan), " | " + gpus_of(usual));
  for (std::size_t rank = 0; rank < 8; ++rank) {
    EXPECT_EQ(plan.placements[rank + 1].cpus, usual.placements[rank].cpus);
    EXPECT_FALSE(plan.placements[0].cpus.intersects(usual.placements[rank].cpus));
  }
}

TEST(Roles, ThePolicyThatTakesNothingAwayUsesEveryCoreAndSetsNoList) {
  const Policy policy{.uses_all_gpus = true,
                      .gpu_visibility = GpuVisibility::unchanged,
                      .spare_cores = SpareCores::all};
  for (const std::string& name : builtin_machine_names()) {
    const Machine machine = built_in(name);
    for (const std::size_t ranks : {1, 2, 3, 5, 12}) {
      CpuSet used;
      for (const Placement& own :
           plan_ranks(machine, ranks, policy, {{"CUDA_VISIBLE_DEVICES", "1"}}).placements) {
        EXPECT_FALSE(used.intersects(own.cpus)) << name;
        EXPECT_GE(cores_in(machine, own.cpus).size(), machine.cores.size() / ranks) << name;
        EXPECT_FALSE(own.env.contains("CUDA_VISIBLE_DEVICES")) << name;
        used |= own.cpus;
      }
      EXPECT_EQ(used, all_cpus(machine)) << name << ", " << ranks;
    }
  }
}

TEST(Roles, NoRankLosesCoresThatWereAskedForIt) {
  const Machine machine = built_in("vnuma-8gpu");
  const RankLimits step{.cpus = cpus("0-5,64-65"),
                        .variables = {{"CUDA_VISIBLE_DEVICES", "0,4"}},
                        .asked_for_cores = true};
  for (const Placement& own : plan_node(machine, {{step, step}}, {}).placements) {
    EXPECT_EQ(own.cpus.size(), 4);
  }
}

}  // namespace
}  // namespace rankbind
