#include "runtime/planner/seating.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/planner/flow.hpp"

namespace rankbind {
namespace {

// Each outweighs any sum of the later ones, which makes the earlier rule win.
constexpr Flow::Cost uneven_load = Flow::Cost{1} << 44;
constexpr Flow::Cost outside_domain = Flow::Cost{1} << 31;
constexpr Flow::Cost outside_socket = Flow::Cost{1} << 18;
constexpr int greatest_distance = 255;

void split_cells(std::vector<Indices>& cells, const CoreSet& set) {
  const auto inside = [&set](std::size_t core) { return set.contains(core); };
  for (std::size_t cell = 0, count = cells.size(); cell < count; ++cell) {
    Indices& cores = cells[cell];
    if (std::ranges::all_of(cores, inside) || std::ranges::none_of(cores, inside)) {
      continue;
    }
    const auto outside = std::stable_partition(cores.begin(), cores.end(), inside);
    Indices rest(outside, cores.end());
    cores.erase(outside, cores.end());
    cells.push_back(std::move(rest));
  }
}

std::vector<Indices> make_cells(const Machine& machine, const std::vector<Wish>& wishes) {
  CoreSet usable;
  for (const Wish& wish : wishes) {
    usable |= wish.allowed;
  }
  std::vector<Indices> cells = group_by(usable.ids(), [&](std::size_t core) {
    return std::pair(machine.cores[core].socket, machine.cores[core].domain);
  });
  for (const Wish& wish : wishes) {
    split_cells(cells, wish.allowed);
    split_cells(cells, wish.near);
  }
  std::ranges::sort(cells);
  return cells;
}

}  // namespace

Seating::Seating(const Machine& machine, const std::vector<Wish>& wishes)
    : cells_(make_cells(machine, wishes)) {
  for (const Wish& wish : wishes) {
    IndexSet sockets;
    NumaId home{};
    for (const std::size_t core : wish.near.ids()) {
      sockets.insert(machine.cores[core].socket);
      home = machine.cores[core].domain;
    }
    std::vector<Seat>& kinds = kinds_.emplace_back();
    std::vector<int>& distances = distances_.emplace_back();
    for (const Indices& cell : cells_) {
      const Core& core = machine.cores[cell.front()];
      if (!wish.allowed.contains(cell.front())) {
        kinds.push_back(Seat::forbidden);
      } else if (wish.near.contains(cell.front())) {
        kinds.push_back(Seat::near);
      } else {
        kinds.push_back(sockets.contains(core.socket) ? Seat::socket : Seat::remote);
      }
      distances.push_back(
          std::clamp(numa_distance(machine, home, core.domain), 0, greatest_distance));
    }
  }
}

template <typename AddSource>
Seats Seating::solve(std::size_t total, AddSource add_source) const {
  Flow flow;
  const std::size_t first_wish = flow.add_nodes(kinds_.size());
  const std::size_t first_cell = flow.add_nodes(cells_.size());
  struct Choice {
    std::size_t wish, cell, arc;
  };
  std::vector<Choice> choices;
  for (std::size_t wish = 0; wish < kinds_.size(); ++wish) {
    add_source(flow, wish, first_wish + wish);
    for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
      const Seat seat = kinds_[wish][cell];
      if (seat == Seat::forbidden) {
        continue;
      }
      const Flow::Cost detour =
          outside_domain + (seat == Seat::remote ? outside_socket : 0) + distances_[wish][cell];
      choices.push_back({wish, cell,
                         flow.add_arc(first_wish + wish, first_cell + cell, total,
                                      seat == Seat::near ? 0 : detour)});
    }
  }
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
    flow.add_load_arc(first_cell + cell, Flow::sink, cells_[cell].size(), uneven_load);
  }
  flow.send(total);

  Seats seats(kinds_.size(), Indices(cells_.size()));
  for (const Choice& choice : choices) {
    seats[choice.wish][choice.cell] = flow.flow_on(choice.arc);
  }
  return seats;
}

Seats Seating::seat(const Indices& ranks) const {
  return solve(std::reduce(ranks.begin(), ranks.end()),
               [&](Flow& flow, std::size_t wish, std::size_t node) {
                 flow.add_arc(Flow::source, node, ranks[wish], 0);
               });
}

Seats Seating::seat_any(std::size_t total, const Indices& gpus) const {
  return solve(total, [&](Flow& flow, std::size_t wish, std::size_t node) {
    flow.add_load_arc(Flow::source, node, gpus[wish], uneven_load);
  });
}

std::pair<std::size_t, std::size_t> Seating::quality(const Seats& seats) const {
  std::size_t near = 0;
  std::size_t in_socket = 0;
  for (std::size_t wish = 0; wish < seats.size(); ++wish) {
    for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
      near += kinds_[wish][cell] == Seat::near ? seats[wish][cell] : 0;
      in_socket += kinds_[wish][cell] <= Seat::socket ? seats[wish][cell] : 0;
    }
  }
  return {near, in_socket};
}

}  // namespace rankbind
