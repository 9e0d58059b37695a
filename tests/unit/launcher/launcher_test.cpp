#include "pmix/allocation.hpp"
#include "tests/unit/planner/planning.hpp"

namespace rankbind {
namespace {

TEST(Launcher, SlurmsTaskCountsAreReadAtTheNodesPlace) {
  Environment environment{{"SLURM_LOCALID", "0"},
                          {"SLURM_STEP_ID", "3"},
                          {"SLURM_STEP_TASKS_PER_NODE", "4(x2),3,1(x5)"}};
  for (const auto& [node, tasks] : {std::pair("1", 4), {"2", 3}, {"7", 1}}) {
    environment["SLURM_NODEID"] = node;
    EXPECT_EQ(read_launch(Launcher::slurm, environment).local_size, tasks);
  }
}

TEST(Launcher, OnlyOneProgramForEveryRankProvesThatAllTakePart) {
  const auto proves = [](const char* contexts, const char* command) {
    return starts_every_rank({{"OMPI_NUM_APP_CTX", contexts}, {"OMPI_COMMAND", command}},
                             "/opt/bin/rankbind");
  };
  EXPECT_TRUE(proves("1", "rankbind"));
  EXPECT_TRUE(proves("1", "./rankbind"));
  EXPECT_FALSE(proves("2", "rankbind"));
  EXPECT_FALSE(proves("1", "job.sh"));
}

// The CPUs that each rank may use, when Open MPI 5 on another host has given them these masks.
std::string allowed_under_open_mpi_5(const std::vector<const char*>& masks) {
  const Machine machine = described("[[cores]]\ncpus = ['0-7', '8-15']\nsocket = '0-1'");
  const Process process{.launch = {.launcher = Launcher::open_mpi},
                        .starter = Starter{.cpus = cpus("0-15")}};
  std::vector<RankRecord> records;
  records.reserve(masks.size());
  for (const char* mask : masks) {
    records.push_back({.cpus = judge_mask(process, cpus(mask), cpus("0-15"))});
  }
  std::vector<std::string> allowed;
  for (const RankLimits& limits : job_from_records(machine, records, process.launch).ranks) {
    allowed.push_back(limits.cpus.to_list());
  }
  return join(allowed, " | ");
}

TEST(Allocation, AMaskIsWidenedOnlyIfEveryRanksHasTheDefaultShape) {
  EXPECT_EQ(allowed_under_open_mpi_5({"0,8", "1,9"}), "0-15 | 0-15");
  EXPECT_EQ(allowed_under_open_mpi_5({"0-3,8-11", "4-7,12-15", "0-3,8-11"}), "0-15 | 0-15 | 0-15");
  EXPECT_EQ(allowed_under_open_mpi_5({"0,8", "5,13"}), "0,8 | 5,13");
  EXPECT_EQ(allowed_under_open_mpi_5({"0-1,8-9"}), "0-1,8-9");
}

TEST(Allocation, SlurmsOwnMasksAreOnePoolAndTheUsersAreNot) {
  const auto judged = [](const char* list, const char* mask) {
    const Process process{{{"SLURM_CPU_BIND_LIST", list}}, {.launcher = Launcher::slurm}};
    return judge_mask(process, cpus(mask), cpus("0-15"));
  };
  EXPECT_EQ(judged("0x0030,0x0C00", "4-5"),
            (CpuGrant{cpus("4-5"), cpus("4-5,10-11"), cpus("0-15")}));
  EXPECT_EQ(judged("0x0C00,0x0030", "10-11").origin, MaskOrigin::requested);
  EXPECT_EQ(judged("0x0030,0x0C00", "4").origin, MaskOrigin::requested);
}

TEST(Allocation, SlurmsListIsReadAsItsTypeSays) {
  const auto judged = [](const char* type, const char* list, const char* mask) {
    const Process process{{{"SLURM_CPU_BIND_TYPE", type}, {"SLURM_CPU_BIND_LIST", list}},
                          {.launcher = Launcher::slurm}};
    return judge_mask(process, cpus(mask), cpus("0-15"));
  };
  EXPECT_EQ(judged("cores,map_cpu:", "3,9", "3"),
            (CpuGrant{cpus("3"), cpus("3,9"), cpus("0-15"), MaskOrigin::requested}));
  const CpuGrant whole_domain{cpus("0-7"), cpus("0-15"), cpus("0-15"), MaskOrigin::requested};
  EXPECT_EQ(judged("map_ldom:", "0,1", "0-7"), whole_domain);
  EXPECT_EQ(judged("mask_ldom:", "0x1,0x2", "0-7"), whole_domain);
}

}  // namespace
}  // namespace rankbind
