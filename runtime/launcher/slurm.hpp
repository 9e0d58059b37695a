// Slurm: srun's steps, and the jobs around them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/launcher/rules.hpp"
#include "runtime/launcher/start.hpp"
#include "runtime/network/hostfile.hpp"
#include "runtime/network/network.hpp"

namespace rankbind {

extern const LauncherRules slurm_rules;

// Whether each task was given GPUs of its own.
bool slurm_binds_gpus(const Environment& environment);

// How many GPUs the step has on this node.
std::optional<std::size_t> slurm_gpus_on_node(const Environment& environment);

// This host's place among the cluster's switches or blocks; empty outside a step.
TopologyAddress slurm_topology_address(const Environment& environment);

bool is_in_slurm_job(const Environment& environment);

// The hosts of the job; none outside a job. Slots are the job's tasks on each host, or failing that
// as many as fit its CPUs. Throws InputError.
std::vector<OfferedHost> slurm_job_hosts(const Environment& environment);

// Slurm states task counts even where the user gave none. They then say nothing about the GPUs.
bool slurm_was_given_task_counts(const Environment& environment);

// Runs `command` once on each node of a running job, beside its steps. Gives what each printed, and
// srun's own errors. Throws InputError if there is no such job.
std::pair<std::vector<std::string>, std::string> run_on_each_node(const std::string& job,
                                                                  const Arguments& command,
                                                                  const Environment& environment);

WayIn way_into_srun(Words command, const Environment& environment);

// As OrderedLauncher::options.
Arguments srun_order_options(std::size_t ranks, const std::string& host_file);

}  // namespace rankbind
