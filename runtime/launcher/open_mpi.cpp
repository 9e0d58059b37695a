#include "runtime/launcher/open_mpi.hpp"

#include <algorithm>

#include "runtime/planner/locality.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

// Version 4 gives the base name, and version 5 the path.
std::string started_program(const Environment& environment) {
  return lookup(environment, "OMPI_COMMAND").value_or("");
}

bool mpirun_started(const Environment& environment, const std::string& program) {
  return !program.empty() && base_name(started_program(environment)) == base_name(program);
}

bool mpirun_spawned(const Environment& environment) {
  return environment.contains("OMPI_PARENT_PORT");
}

bool is_single_program(const Environment& environment) {
  return lookup(environment, "OMPI_NUM_APP_CTX") == "1" && !mpirun_spawned(environment);
}

// Version 4 puts --path in a variable. Version 5 puts it before the first program's name.
std::vector<std::string> mpirun_folders(const Environment& environment) {
  std::vector<std::string> folders = path_folders(environment);
  if (const auto path = lookup(environment, "OMPI_exec_path")) {
    const std::vector<std::string> first = path_folders({{"PATH", *path}});
    folders.insert(folders.begin(), first.begin(), first.end());
  }
  folders.emplace_back(".");
  folders.push_back(std::filesystem::path(started_program(environment)).parent_path());
  return folders;
}

// A mapping alone, such as ppr:4:node, only chooses hosts and leaves the binding at its default.
bool parameter_chooses_cpus(std::string_view name, std::string_view value) {
  return mentions_any(name,
                      "binding_policy cpu_set cpu_list slot_list cpus_per_ rankfile rank_file") ||
         (name.ends_with("mapping_policy") && mentions_any(value, ":pe= pe-list rankfile"));
}

// Version 5 shows its options only on mpirun's command line, before the program.
bool options_choose_cpus(Words words, const std::string& program) {
  words = {words.begin(), std::ranges::find(words, program, base_name)};
  for (std::size_t at = 0; at < words.size(); ++at) {
    const auto is = [&](std::string_view names) { return has_option(words.subspan(at, 1), names); };
    const auto next = [&](std::size_t step) {
      return at + step < words.size() ? words[at + step] : "";
    };
    const std::size_t equals = words[at].find('=');
    const std::string value = equals != std::string::npos ? words[at].substr(equals + 1) : next(1);
    if (is("bind-to bindto bind-to-core bind-to-socket cpu-set cpu-list slot-list cpus-per-proc "
           "cpus-per-rank rankfile rf") ||
        (is("map-by mapby") && parameter_chooses_cpus("mapping_policy", value)) ||
        (is("mca gmca prtemca") && parameter_chooses_cpus(next(1), next(2)))) {
      return true;
    }
  }
  return false;
}

bool mpirun_was_asked_to_bind(const Process& process) {
  const bool by_parameter = std::ranges::any_of(process.environment, [](const auto& variable) {
    const auto& [name, value] = variable;
    return (name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_")) &&
           parameter_chooses_cpus(name, value);
  });
  return by_parameter ||
         (process.daemon && options_choose_cpus(process.daemon->arguments,
                                                base_name(started_program(process.environment))));
}

// `taskset -c $LOCAL_RANK` gives the very mask that mpirun would, so only the command can tell. A
// script that cannot be found may hold anything.
bool may_have_been_pinned_since(const Process& process) {
  std::vector<std::string> folders = mpirun_folders(process.environment);
  Arguments command{started_program(process.environment)};
  std::vector<Ancestor> ancestors = process.between;
  ancestors.push_back(process.daemon.value_or(Ancestor{}));
  for (const Ancestor& ancestor : ancestors) {
    for (const std::string& word : ancestor.arguments) {
      if (base_name(word) == base_name(command.front())) {
        folders.push_back(std::filesystem::path(word).parent_path());
      }
    }
  }
  if (!command.front().empty() && !find_program(command.front(), folders)) {
    return true;
  }
  const std::string arguments = lookup(process.environment, "OMPI_ARGV").value_or("");
  for (const std::string_view word : split(arguments, " ;")) {
    if (base_name(std::string(word)) == "rankbind") {
      break;
    }
    command.emplace_back(word);
  }
  return mentions_pinning(words_with_scripts(command, folders));
}

void judge_mpirun_mask(const Process& process, CpuGrant& grant) {
  const bool narrowed_since = std::ranges::any_of(
      process.between, [&](const Ancestor& script) { return script.cpus != grant.mask; });
  if (mpirun_was_asked_to_bind(process) || narrowed_since ||
      (!process.started_directly && may_have_been_pinned_since(process))) {
    return;
  }
  // Only version 4 says that the mask is its own.
  const bool stated =
      process.started_directly && process.environment.contains("OMPI_MCA_orte_bound_at_launch");
  grant.origin = stated ? MaskOrigin::launcher_default : MaskOrigin::unstated;
}

// The names of the MCA parameters that mpirun is given: by its words, variables and usual files.
std::string settings_of(Words command, const std::filesystem::path& file,
                        const Environment& environment) {
  std::string names;
  for (std::size_t at = 1; at + 1 < command.size(); ++at) {
    names += has_option(command.subspan(at, 1), "mca gmca prtemca") ? command[at + 1] + " " : "";
  }
  const std::filesystem::path home = lookup(environment, "HOME").value_or("/");
  const std::filesystem::path etc = file.parent_path().parent_path() / "etc";
  std::vector files{home / ".openmpi/mca-params.conf", home / ".prte/mca-params.conf"};
  for (const auto& [name, value] : environment) {
    names += name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_") ? name + " " : "";
    for (const std::string_view named :
         split(name.ends_with("_param_files") ? std::string_view(value) : "", ",:")) {
      files.emplace_back(named);
    }
  }
  const std::filesystem::path moved =
      lookup(environment, "OPAL_SYSCONFDIR").value_or("/etc/openmpi");
  for (const char* name :
       {"openmpi-mca-params.conf", "openmpi-mca-params-override.conf", "prte-mca-params.conf"}) {
    files.insert(files.end(), {etc / name, moved / name});
  }
  for (const std::filesystem::path& path : files) {
    const std::string text = head_of(path, mebibyte / 4);
    for (const std::string_view line : split(text, "\n")) {
      names.append(line.substr(0, line.find_first_of("#="))).append(" ");
    }
  }
  return names;
}

// Any sign of a setting that lets a job outlive a rank counts, whatever its value.
bool mpirun_demands_finalize(const Process& process) {
  const Ancestor daemon = process.daemon.value_or(Ancestor{});
  std::error_code unknown;
  const auto file = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", daemon.pid), unknown);
  std::string settings = settings_of({}, file, process.environment) + join(daemon.arguments, " ");
  settings += settings_of({}, file, daemon.environment.value_or(Environment{}));
  return !mentions_any(
      settings,
      "exit_without_sync recover continuous with-ft mpi_ft_enable runtime-options runtime_options");
}

}  // namespace

const LauncherRules open_mpi_rules{.started = mpirun_started,
                                   .has_one_program = is_single_program,
                                   .program_folders = mpirun_folders,
                                   .judge_mask = judge_mpirun_mask,
                                   .spawned = mpirun_spawned,
                                   .demands_finalize = mpirun_demands_finalize,
                                   .fences_some_ranks = true};

// Local rank n gets the n-th core or, with --use-hwthread-cpus, hardware thread; or else a whole
// L3, NUMA domain or socket. Open MPI counts within the cpuset, and takes no notice of taskset.
bool has_open_mpis_default_shape(const Machine& machine, const CpuGrant& grant,
                                 std::size_t local_rank) {
  const Indices cores = cores_in(machine, grant.cpuset).ids();
  const IndexSet own_cores = cores_in(machine, grant.mask);
  if (own_cores.empty()) {
    return false;
  }
  const Core& own = machine.cores[own_cores.first()];
  std::vector<CpuId> threads;
  CpuSet cache;
  for (const std::size_t index : cores) {
    const Core& core = machine.cores[index];
    std::ranges::copy((core.cpus & grant.cpuset).ids(), std::back_inserter(threads));
    cache |= core.cache == own.cache ? core.cpus : CpuSet{};
  }
  const auto is = [&](const CpuSet& cpus) { return grant.mask == (cpus & grant.cpuset); };
  return (local_rank < cores.size() && is(machine.cores[cores[local_rank]].cpus)) ||
         (local_rank < threads.size() && is(CpuSet::of({threads[local_rank]}))) || is(cache) ||
         is(domain_cpus(machine, own.domain)) || is(socket_cpus(machine, grant.mask));
}

bool is_open_mpi(std::string_view identity) {
  return identity == "orterun" || mentions_any(identity, "openrte open-mpi.org");
}

WayIn way_into_open_mpi(Words command, const std::filesystem::path& file,
                        const Environment& environment) {
  // The survey relies on the agent. Wherever that might not be rankbind, it would run the program.
  const std::string head = head_of(file, std::size_t{64} * 1024);
  const bool is_script = head.starts_with("#!");
  const std::string settings = settings_of(command, file, environment);
  if (mentions_any(settings + (is_script ? head : ""),
                   "fork_agent exec_agent pass_environ_mca_params") ||
      (is_script && head.find("env -i") != std::string::npos) ||
      has_option(command, "exec-agent dvm hnp")) {
    return {.obstacle =
                Warning{"mpirun has an agent of its own, or would not pass rankbind's on, so "
                        "the job runs unbound",
                        "put rankbind just before the program"}};
  }
  WayIn way{.agent_variables = {"OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent"}};
  // These would write files or open windows twice, keep the survey's output, or may set an agent.
  const bool redirects = has_option(command, "output") &&
                         mentions_any(join({command.begin(), command.end()}), "file= dir= xml");
  if (!is_script && !redirects &&
      !has_option(command,
                  "output-filename output-directory xml xml-file xterm debug debugger tv "
                  "report-pid report-uri preload-files preload-binary am tune V version h help")) {
    way.survey_options.emplace();
  }
  // Looking for devices can be half of mpirun's start, and only a mapping by device needs them.
  if (!environment.contains("HWLOC_COMPONENTS") && !has_option(command, "app") &&
      !mentions_any(settings, "mapping_policy dist") &&
      !mentions_any(join({command.begin(), command.end()}), "dist device")) {
    way.survey_variables["HWLOC_COMPONENTS"] = hwloc_without_devices;
  }
  return way;
}

// Nothing is bound, since a mask that mpirun was asked for would be a limit for the rank.
Arguments open_mpi_order_options(std::size_t ranks, const std::string& host_file) {
  return {"-n",   std::to_string(ranks), "--map-by", "seq", "--bind-to",
          "none", "--hostfile",          host_file};
}

std::vector<OfferedHost> open_mpi_default_hosts(const Environment& environment) {
  for (const char* name : {"OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile"}) {
    if (const auto file = lookup(environment, name); file && !file->empty() && file != "none") {
      return read_hostfile(*file);
    }
  }
  return {};
}

}  // namespace rankbind
