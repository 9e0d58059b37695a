/* In a rank that is not yet bound, starts the program again through the rankbind command. Anywhere
 * else it does nothing, but for what finalize_guard.c describes.
 *
 * It runs before every other constructor, libc's included. So `environ` is not set, nothing may
 * allocate, and system calls are made directly, past the wrappers of other preloaded libraries. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "bindings/preload/in_program.h"
#include "bindings/preload/protocol.h"
#include "runtime/bind/variables.h"
#include "runtime/launcher/table.h"
#include "runtime/options/plugin_variables.h"

/* A program built with ASan would otherwise refuse to run behind another library. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): ASan's name */
__attribute__((visibility("default"))) const char* __asan_default_options(void) {
  return "verify_asan_link_order=0";
}

static void append_number(char* end, long number) {
  long unit = 1;
  while (unit * 10 <= number) {
    unit *= 10;
  }
  for (; unit > 0; unit /= 10) {
    *end++ = (char)('0' + (number / unit % 10));
  }
}

static int is_rank(char** envp) {
  for (const struct Launcher* launcher = rankbind_launchers; launcher->name != NULL; ++launcher) {
    if (rankbind_marks_rank(launcher, envp)) {
      return launcher->is_terminal == NULL || !launcher->is_terminal(envp);
    }
  }
  return 0;
}

/* The command knows the other ways to say so. */
static int is_off(char** envp) {
  const char* off = rankbind_find_variable(envp, RANKBIND_OFF_VARIABLE);
  return off != NULL && strcmp(off, "1") == 0;
}

static int needs_wrapper(char** argv, char** envp) {
  const char* slash = strrchr(argv[0], '/');
  const int is_login_shell = argv[0][0] == '-';
  if (is_login_shell || strcmp(slash != NULL ? slash + 1 : argv[0], "rankbind") == 0 ||
      getauxval(AT_SECURE) != 0) {
    return 0;
  }
  return rankbind_is_launcher(argv)
             ? rankbind_find_variable(envp, RANKBIND_UNDO_VARIABLE) != NULL
             : rankbind_find_variable(envp, RANKBIND_BOUND_VARIABLE) == NULL && !is_off(envp);
}

struct Self {
  const char* path;
  int after_loader;
};

static int find_self(struct dl_phdr_info* object, size_t size, void* result) {
  (void)size;
  struct Self* self = result;
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    const ElfW(Phdr)* segment = &object->dlpi_phdr[i];
    if (segment->p_type == PT_LOAD &&
        (uintptr_t)find_self - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz) {
      self->path = object->dlpi_name;
      return 1;
    }
  }
  self->after_loader |= object->dlpi_addr != 0 && object->dlpi_addr == getauxval(AT_BASE);
  return 0;
}

/* Fills `wrapper` with the command's path: beside this library, once links to that are followed. */
static int find_wrapper(const char* library, char wrapper[PATH_MAX]) {
  const long file = syscall(SYS_openat, AT_FDCWD, library, O_PATH | O_CLOEXEC);
  if (file < 0) {
    return 0;
  }
  char link[32] = "/proc/self/fd/";
  append_number(link + strlen(link), file);
  long length = syscall(SYS_readlinkat, AT_FDCWD, link, wrapper,
                        PATH_MAX - sizeof RANKBIND_WRAPPER_FROM_LIBRARY);
  syscall(SYS_close, file);
  while (length > 0 && wrapper[length - 1] != '/') {
    --length;
  }
  if (length <= 0) {
    return 0;
  }
  memcpy(wrapper + length, RANKBIND_WRAPPER_FROM_LIBRARY, sizeof RANKBIND_WRAPPER_FROM_LIBRARY);
  return 1;
}

/* Past the real exec there is no way back, so a trial shows first that the command's libraries
 * load. */
static int wrapper_runs(char* wrapper, char** envp) {
#ifdef __s390__
  const long child = syscall(SYS_clone, 0, SIGCHLD, 0, 0, 0);
#else
  const long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
#endif
  if (child == 0) {
    char* trial[] = {wrapper, RANKBIND_RESUME_COMMAND, NULL};
    syscall(SYS_close, STDERR_FILENO);
    syscall(SYS_execve, wrapper, trial, envp);
    syscall(SYS_exit_group, 127);
  }
  /* It stays 0 if the launcher ignores SIGCHLD, and exec then has the last word. */
  int status = 0;
  while (child > 0 && syscall(SYS_wait4, child, &status, 0, NULL) < 0 && errno == EINTR) {
  }
  return status == 0;
}

static int is_this_program(const char* path) {
  struct statx named;
  struct statx running;
  return syscall(SYS_statx, AT_FDCWD, path, 0, STATX_INO, &named) == 0 &&
         syscall(SYS_statx, AT_FDCWD, "/proc/self/exe", 0, STATX_INO, &running) == 0 &&
         named.stx_ino == running.stx_ino && named.stx_dev_major == running.stx_dev_major &&
         named.stx_dev_minor == running.stx_dev_minor;
}

/* The arguments with which `file` was started; null if that cannot be done again. For a #! script,
 * the kernel has put the interpreter and at most one option before the script's own. */
static char** original_arguments(const char* file, int argc, char** argv) {
  if (file == NULL || getauxval(AT_BASE) == 0) {
    return NULL; /* started by naming the dynamic loader */
  }
  if (is_this_program(file)) {
    return argv;
  }
  for (int i = 1; i <= 2 && i < argc; ++i) {
    if (strcmp(argv[i], file) == 0) {
      return argv + i;
    }
  }
  return NULL;
}

/* Another library can claim to be first, as glibc 2.28's libpthread does. OpenMP may then have
 * pinned this thread, and the wrapper would take that one place for the whole allocation. */
static void undo_openmp_pinning(void) {
  cpu_set_t mask[8] = {0};
  if (environ != NULL && rankbind_add_openmp_places(mask, sizeof mask) > 0) {
    syscall(SYS_sched_setaffinity, 0, sizeof mask, mask);
  }
}

static size_t count_words(char** words) {
  size_t count = 0;
  while (words[count] != NULL) {
    ++count;
  }
  return count;
}

/* Returns only on failure. Other preloaded libraries are for the program, so the wrapper runs
 * without them, and puts the variable back. */
static void run_wrapper(char* wrapper, const char* file, char** arguments, char** envp) {
  enum { own_words = 4, preload_word = 2 };
  const size_t argument_count = count_words(arguments);
  const size_t bytes = (own_words + argument_count + count_words(envp) + 2) * sizeof(char*);
  void* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    return;
  }
  char** command = (char**)memory;
  const char* own[own_words] = {wrapper, RANKBIND_RESUME_COMMAND, "", file};
  memcpy((void*)command, (void*)own, sizeof own);
  memcpy((void*)(command + own_words), (void*)arguments, argument_count * sizeof(char*));
  char** variables = command + own_words + argument_count + 1;
  for (char** next = variables; *envp != NULL; ++envp) {
    const int is_preload = strncmp(*envp, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0;
    *(is_preload ? &command[preload_word] : next++) = *envp;
  }
  if (wrapper_runs(wrapper, variables)) {
    undo_openmp_pinning();
    syscall(SYS_execve, wrapper, command, variables);
  }
  munmap(memory, bytes);
}

static void warn(const char* cause, const char* detail, const char* cure) {
  const char* parts[] = {
      "rankbind: warning: ", cause, detail, ", so the program runs unbound; ", cure, "\n"};
  struct iovec pieces[sizeof parts / sizeof *parts];
  for (size_t i = 0; i < sizeof parts / sizeof *parts; ++i) {
    pieces[i] = (struct iovec){(void*)parts[i], strlen(parts[i])};
  }
  syscall(SYS_writev, STDERR_FILENO, pieces, sizeof parts / sizeof *parts);
}

static void bind_rank(int argc, char** argv, char** envp) {
  struct Self self = {"", 0};
  dl_iterate_phdr(find_self, &self);
  const char* file = (const char*)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
  char** arguments = original_arguments(file, argc, argv);
  char wrapper[PATH_MAX] = "";
  /* What dlopen adds is listed after the loader. By then the program has done things that a fresh
   * start would repeat. */
  if (environ != NULL && self.after_loader) {
    warn("the program had started before it loaded ", self.path,
         "link it into the executable, or call rankbind_bind");
  } else if (arguments == NULL) {
    warn("there is no way to restart ", argv[0], "put the rankbind command before it");
  } else {
    if (find_wrapper(self.path, wrapper)) {
      run_wrapper(wrapper, file, arguments, envp);
    }
    warn("cannot start the command at ", wrapper,
         "keep bin/ beside the library's folder, and check that `rankbind --version` runs here");
  }
}

/* Null unless the program is linked to an MPI. */
/* NOLINTNEXTLINE(readability-identifier-naming): MPI's name */
extern int MPI_Finalized(int* flag) __attribute__((weak, visibility("default")));

/* The wrapper put this library last in LD_PRELOAD for the MPI program alone. What that goes on to
 * run, such as a container, may be unable to load it. */
static void leave_preload_list(char** envp) {
  struct Self self = {"", 0};
  dl_iterate_phdr(find_self, &self);
  char* list = (char*)rankbind_find_variable(envp, "LD_PRELOAD");
  if (list != NULL) {
    char* colon = strrchr(list, ':');
    if (strcmp(colon != NULL ? colon + 1 : list, self.path) == 0) {
      *(colon != NULL ? colon : list) = '\0';
    }
  }
}

/* glibc gives constructors the arguments of main. */
__attribute__((constructor)) static void start(int argc, char** argv, char** envp) {
  if (argc < 1 || envp == NULL) {
    return;
  }
  const int saved_errno = errno;
  if (is_rank(envp) && needs_wrapper(argv, envp)) {
    bind_rank(argc, argv, envp);
  } else if (rankbind_guard_finalize(envp) && MPI_Finalized != NULL &&
             rankbind_find_variable(envp, RANKBIND_UNDO_VARIABLE) == NULL) {
    leave_preload_list(envp);
  }
  errno = saved_errno;
}
