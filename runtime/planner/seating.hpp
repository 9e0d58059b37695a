// Gives every rank one core, its seat, so that as many as possible sit beside their GPU. This
// settles rules 1 and 3; the rest of the cores are shared out afterwards.
#pragma once

#include <vector>

#include "runtime/planner/locality.hpp"

namespace rankbind {

// What a rank wants of the cores.
struct Wish {
  CoreSet allowed;  // not empty
  CoreSet near;

  bool operator==(const Wish&) const = default;
};

enum class Seat { near, socket, remote, forbidden };

// How many ranks sit in each cell, for each wish.
using Seats = std::vector<Indices>;

class Seating {
 public:
  Seating(const Machine& machine, const std::vector<Wish>& wishes);

  // Cores in one domain and socket that no wish tells apart. Working on cells rather than cores
  // keeps the flow network to a few dozen nodes.
  [[nodiscard]] const std::vector<Indices>& cells() const { return cells_; }
  [[nodiscard]] Seat kind(std::size_t wish, std::size_t cell) const { return kinds_[wish][cell]; }

  // The best seats for ranks[w] ranks of each wish w.
  [[nodiscard]] Seats seat(const Indices& ranks) const;

  // The best seats for `total` ranks, free to pick their wishes provided that they load the
  // gpus[w] GPUs of each wish evenly.
  [[nodiscard]] Seats seat_any(std::size_t total, const Indices& gpus) const;

  // How many sit beside their GPU, and how many at least in its socket.
  [[nodiscard]] std::pair<std::size_t, std::size_t> quality(const Seats& seats) const;

 private:
  template <typename AddSource>
  Seats solve(std::size_t total, AddSource add_source) const;

  std::vector<Indices> cells_;
  std::vector<std::vector<Seat>> kinds_;
  std::vector<std::vector<int>> distances_;
};

}  // namespace rankbind
