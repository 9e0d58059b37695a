#include "runtime/launcher/command.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>

#include "runtime/launcher/table.h"
#include "runtime/support/files.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

// Programs that run the rest of their command line.
struct Prefix {
  std::string_view name;
  std::string_view options_with_value;
  std::size_t operands = 0;  // before the program
};

constexpr auto prefixes = std::to_array<Prefix>({
    {"env", "-u --unset -C --chdir"},
    {"nice", "-n --adjustment"},
    {"nohup", ""},
    {"stdbuf", "-i -o -e"},
    {"taskset", "", 1},
    {"time", "-f --format -o --output"},
    {"timeout", "-k --kill-after -s --signal", 1},
});

constexpr std::string_view shells = "sh bash dash ksh zsh csh tcsh";
constexpr std::string_view tools =
    "apptainer conda gdb ltrace ncu nsys numactl perf pixi poetry singularity strace uv valgrind "
    "xargs";
constexpr std::size_t script_bytes = std::size_t{64} * 1024;
constexpr std::size_t header_bytes = 4096;
constexpr std::chrono::seconds longest_probe(10);

// Each command ends in the word ";".
void add_shell_words(std::string text, Arguments& words) {
  for (std::size_t at = 0; (at = text.find("\\\n", at)) != std::string::npos;) {
    text.replace(at, 2, " ");
  }
  for (std::string_view line : split(text, "\n")) {
    line = line.starts_with('#') ? "" : line.substr(0, line.find(" #"));
    for (const std::string_view command : split(line, ";|&()`")) {
      for (const std::string_view word : split(command, " \t'\"\\")) {
        words.emplace_back(word);
      }
      words.emplace_back(";");
    }
  }
}

// Past a shell's keywords and assignments, and any prefixes.
Words program_of(Words command) {
  while (!command.empty() && (is_one_of(command.front(),
                                        "if then else elif while until do exec "
                                        "command eval ! {") ||
                              command.front().find('=') != std::string::npos)) {
    command = command.subspan(1);
  }
  return command.subspan(skip_prefixes(command));
}

// A script has other uses for ssh and sbatch, and may keep its launcher's name in a variable.
bool script_line_launches(Words program) {
  return !is_one_of(base_name(program.front()), "ssh rsh sbatch") &&
         (is_launcher(program) || (program.front().starts_with('$') &&
                                   mentions_any(program.front(), "mpirun mpiexec srun launcher")));
}

// The command of a #! line, less `env`; none for another kind of file.
Arguments interpreter_of(const std::string& head) {
  Arguments words;
  if (head.starts_with("#!")) {
    add_shell_words(head.substr(2, head.find('\n') - 2), words);
    std::erase(words, ";");
    words.erase(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(skip_prefixes(words)));
  }
  return words;
}

bool is_python(const std::string& program) {
  return base_name(program).starts_with("python");
}

// A folder named rankbind, such as a source tree, is a package too, but has no origin.
bool python_finds_rankbind(const std::string& python, const Environment& environment) {
  const char* const script =
      "import importlib.util as u; s = u.find_spec('rankbind'); print(bool(s and s.origin))";
  return trim(capture({python, "-B", "-c", script}, environment, longest_probe).out) == "True";
}

// A command's program, with the variables that `env` gives it.
struct Program {
  std::filesystem::path file;
  std::string head;
  Environment environment;
};

std::optional<Program> program_behind_prefixes(Words command,
                                               const std::vector<std::string>& folders,
                                               Environment environment) {
  const std::size_t first = skip_prefixes(command);
  for (const std::string& word : command.first(first)) {
    if (const std::size_t equals = word.find('='); equals != std::string::npos) {
      environment[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }
  const auto file = find_program(command[first], folders);
  if (!file) {
    return std::nullopt;
  }
  return Program{*file, head_of(*file, header_bytes), std::move(environment)};
}

// As the loader lists them.
std::string libraries_of(Program program) {
  Dl_info loader{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0 ||
      program.head.find(base_name(loader.dli_fname)) == std::string::npos) {
    return {};  // it is not for this loader; if it is static, the loader might run it
  }
  program.environment.erase("LD_PRELOAD");
  return capture({loader.dli_fname, "--list", program.file}, program.environment, longest_probe)
      .out;
}

}  // namespace

std::string base_name(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

std::size_t skip_prefixes(Words command) {
  std::size_t at = 0;
  while (at < command.size()) {
    const auto* const prefix = std::ranges::find(prefixes, base_name(command[at]), &Prefix::name);
    if (prefix == prefixes.end()) {
      break;
    }
    for (++at; at < command.size() &&
               (command[at].starts_with('-') || command[at].find('=') != std::string::npos);
         ++at) {
      at += is_one_of(command[at], prefix->options_with_value) ? 1 : 0;
    }
    at += prefix->operands;
  }
  return at < command.size() ? at : 0;
}

bool is_launcher(Words command) {
  return rankbind_is_launcher(as_argv({command.begin(), command.end()}).data()) != 0;
}

Arguments words_with_scripts(Words command, const std::vector<std::string>& folders) {
  Arguments words(command.begin(), command.end());
  words.emplace_back(";");
  const Words program = command.subspan(skip_prefixes(command));
  if (program.empty()) {
    return words;
  }
  if (is_one_of(base_name(program.front()), shells)) {
    // What follows its options is a script, or the text after -c.
    const auto operand = std::ranges::find_if(
        program.subspan(1), [](const std::string& word) { return !word.starts_with('-'); });
    if (operand != program.end()) {
      add_shell_words(*operand + "\n" + head_of(*operand, script_bytes), words);
    }
  } else if (const auto file = find_program(program.front(), folders)) {
    const Arguments interpreter = interpreter_of(head_of(*file, header_bytes));
    if (!interpreter.empty() && is_one_of(base_name(interpreter.front()), shells)) {
      add_shell_words(head_of(*file, script_bytes), words);
    }
  }
  return words;
}

std::optional<std::string> launcher_among(Words words) {
  for (auto start = words.begin(); start != words.end();) {
    const auto end = std::find(start, words.end(), ";");
    const Words program = program_of({start, end});
    const bool is_first = start == words.begin();
    if (!program.empty() && (is_first ? is_launcher(program) : script_line_launches(program))) {
      return program.front();
    }
    // These run a command that begins somewhere among their arguments.
    if (!program.empty() && is_one_of(base_name(program.front()), tools)) {
      for (std::size_t at = 1; at + 1 < program.size(); ++at) {
        if (script_line_launches(program.subspan(at))) {
          return program[at];
        }
      }
    }
    start = end == words.end() ? end : end + 1;
  }
  return std::nullopt;
}

bool mentions_pinning(Words words) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string name = base_name(words[at]);
    if (is_one_of(name, "taskset hwloc-bind likwid-pin") ||
        (name == "numactl" && is_launcher(words.subspan(at)))) {
      return true;
    }
  }
  return false;
}

// GROMACS stops if the variable and -ntomp differ, and gives each of its -ntmpi ranks that many.
// With neither, it takes the thread count from its mask.
bool chooses_own_threads(Words words) {
  return std::ranges::any_of(words, [](const std::string& word) {
    return base_name(word).starts_with("mdrun") || is_one_of(word, "-nt -ntomp -ntmpi");
  });
}

bool uses_rankbind_api(Words command, const std::vector<std::string>& folders,
                       const Environment& environment) {
  const auto program = program_behind_prefixes(command, folders, environment);
  if (!program) {
    return false;
  }
  const Arguments interpreter = interpreter_of(program->head);
  const std::string runs =
      interpreter.empty() || is_python(program->file) ? program->file.string() : interpreter[0];
  return is_python(runs) ? python_finds_rankbind(runs, program->environment)
                         : mentions_any(libraries_of(*program), "librankbind.so");
}

bool is_preloadable_mpi_program(Words command, const std::vector<std::string>& folders,
                                const Environment& environment) {
  const auto program = program_behind_prefixes(command, folders, environment);
  const std::string libraries = program ? libraries_of(*program) : "";
  // The shim can tell ASan to run behind it only if the program has no ASan options of its own.
  return mentions_any(libraries, "libmpi.so") &&
         !mentions_any(libraries, "libasan.so libclang_rt.asan");
}

}  // namespace rankbind
