// The public library, through its public headers. Also run under ASan, UBSan and TSan.
#include <rankbind.hpp>
#include <sched.h>

#include <future>
#include <thread>

#include "runtime/support/environment.hpp"
#include "tests/unit/helpers.hpp"

namespace rankbind {
namespace {

cpu_set_t own_mask() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof mask, &mask);
  return mask;
}

// One process plays each rank in turn, on a STAND-IN machine whose last GPU has two partitions.
class Api : public testing::Test {
 protected:
  void SetUp() override {
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &mask_)) {
        first_two_.push_back(cpu);
      }
    }
    if (first_two_.size() < 2) {
      GTEST_SKIP() << "needs two CPUs";
    }
    first_two_.resize(2);
    machine_ = scratch_.write("m.toml", fmt::format(R"(format = 1
      nvlink_domain = "rack:1"
      [[cores]]
      cpus = "{0},{1}"
      [[gpus]]
      cpus = ["{1}", "{0}"]
      bus_id = ["01:00.0", "02:00.0"]
      [[gpus]]
      cpus = "{0}"
      bus_id = "03:00.0"
      partition = "MIG"
      partitions = 2
      uuid = ["MIG-a", "MIG-b"]
      [[links]]
      gpus = "0-1"
      gigabytes_per_second = 100
      [[nics]]
      name = "mlx5_0"
      numa = 0)",
                                                    first_two_[0], first_two_[1]));
    become_rank(0, 1);
  }

  void TearDown() override { restore(); }

  void restore() {
    clearenv();
    for (const auto& [name, value] : environment_) {
      setenv(name.c_str(), value.c_str(), 1);
    }
    sched_setaffinity(0, sizeof mask_, &mask_);
  }

  void become_rank(int rank, int size) {
    restore();
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("RANKBIND_MACHINE", machine_.c_str(), 1);
    setenv("RANKBIND_MEMORY", "none", 1);
    setenv("MPI_LOCALRANKID", std::to_string(rank).c_str(), 1);
    setenv("MPI_LOCALNRANKS", std::to_string(size).c_str(), 1);
  }

  Map gather_four_ranks() {
    std::vector<Map> maps;
    std::vector<const char*> texts;
    for (int rank = 0; rank < 4; ++rank) {
      become_rank(rank, 4);
      testing::internal::CaptureStderr();  // four ranks share two cores
      check(rankbind_pack(maps.emplace_back(Map::bind()).get(), &texts.emplace_back()));
      testing::internal::GetCapturedStderr();
    }
    rankbind_map* map = nullptr;
    check(rankbind_assemble(texts.data(), 4, 2, &map));
    return Map(map);
  }

  std::vector<int> first_two_;

 private:
  const cpu_set_t mask_ = own_mask();
  const Environment environment_ = current_environment();
  const ScratchDirectory scratch_;
  std::string machine_;
};

template <typename Action>
rankbind_status status_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.status();
  }
  return RANKBIND_OK;
}

TEST_F(Api, AnUnboundProcessIsDescribedAsItIsAndLeftSo) {
  setenv("CUDA_VISIBLE_DEVICES", "1,0", 1);
  const Environment before = current_environment();
  const Map map = Map::open();
  EXPECT_EQ(map[0].bound, 0);
  EXPECT_EQ(std::vector(map[0].cpus, map[0].cpus + map[0].cpu_count), first_two_);
  EXPECT_EQ(map[0].gpu_count, 2);
  EXPECT_EQ(std::pair(map.gpu(0, 1).index, map.gpu(0, 1).ordinal), std::pair(0, 1));
  EXPECT_EQ(current_environment(), before);
}

TEST_F(Api, BindMovesThreadsThatAlreadyExistAndIsDoneOnce) {
  become_rank(0, 2);
  std::promise<void> bound;
  auto earlier = std::async(std::launch::async, [go = bound.get_future()] {
    go.wait();
    return own_mask();
  });
  const Map map = Map::bind();
  bound.set_value();
  const cpu_set_t mask = earlier.get();
  EXPECT_EQ(CPU_COUNT(&mask), 1);
  EXPECT_TRUE(CPU_ISSET(first_two_[1], &mask));
  EXPECT_STREQ(getenv("CUDA_VISIBLE_DEVICES"), "0");
  EXPECT_STREQ(map.nic(0).name, "mlx5_0");
  for (const Map& again : {Map::bind(), Map::open()}) {
    EXPECT_EQ(std::pair(again[0].bound, again[0].cpus[0]), std::pair(1, first_two_[1]));
  }
}

TEST_F(Api, AGatheredMapGivesDistancesAndGroups) {
  const Map map = gather_four_ranks();
  EXPECT_EQ(std::pair(map.self(), map.size()), std::pair(2, 4));
  EXPECT_STREQ(map[3].nvlink_domain, "rack:1");
  EXPECT_STREQ(map.gpu(3).uuid, "MIG-b");
  EXPECT_EQ(map.gpu(3).domain, 1);
  EXPECT_EQ(map.distance(1, 1), RANKBIND_SAME_RANK);
  EXPECT_EQ(map.distance(2, 3), RANKBIND_SAME_GPU);
  EXPECT_EQ(map.distance(0, 1), RANKBIND_LINKED_GPUS);
  EXPECT_EQ(map.distance(1, 2), RANKBIND_SAME_NUMA_NODE);
  EXPECT_EQ(map.group(3, RANKBIND_BY_LOCALITY_DOMAIN), 3);
  EXPECT_EQ(map.group(3, RANKBIND_BY_GPU), 2);
  EXPECT_EQ(map.group(3, RANKBIND_BY_NIC), 0);
}

TEST_F(Api, MistakesGiveAStatusAndAMessage) {
  become_rank(0, 2);
  const Map map = Map::open();
  EXPECT_EQ(status_of([&] { map[1]; }), RANKBIND_ERROR_NOT_IN_MAP);
  EXPECT_TRUE(mentions(rankbind_last_error(), "gather"));
  EXPECT_EQ(status_of([&] { map[-1]; }), RANKBIND_ERROR_ARGUMENT);
  EXPECT_EQ(status_of([&] { map.numa(0, 1); }), RANKBIND_ERROR_ARGUMENT);
  EXPECT_EQ(status_of([&] { Map(nullptr)[0]; }), RANKBIND_ERROR_ARGUMENT);
  EXPECT_EQ(rankbind_open(nullptr), RANKBIND_ERROR_ARGUMENT);
  const char* text = "not an entry";
  rankbind_map* made = nullptr;
  EXPECT_EQ(rankbind_assemble(&text, 1, 0, &made), RANKBIND_ERROR_ARGUMENT);
  setenv("RANKBIND_CPUS", "many", 1);
  EXPECT_EQ(status_of(Map::bind), RANKBIND_ERROR_INPUT);
  EXPECT_TRUE(mentions(rankbind_last_error(), "RANKBIND_CPUS"));
}

TEST_F(Api, ThreadsShareAMapAndKeepTheirOwnErrors) {
  const Map map = gather_four_ranks();
  const auto query = [&map](int thread) {
    for (int turn = 0; turn < 200; ++turn) {
      EXPECT_EQ(map.gpu(turn % 4).index, turn % 4);
      EXPECT_EQ(map.group(turn % 4, RANKBIND_BY_HOST), 0);
      EXPECT_EQ(status_of([&] { map[100 + thread]; }), RANKBIND_ERROR_ARGUMENT);
      EXPECT_TRUE(mentions(rankbind_last_error(), std::to_string(100 + thread)));
    }
    EXPECT_EQ(Map::open().self(), 3);
  };
  const std::array threads{std::jthread(query, 0), std::jthread(query, 1), std::jthread(query, 2)};
}

}  // namespace
}  // namespace rankbind
