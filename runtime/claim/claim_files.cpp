#include "runtime/claim/claim_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "runtime/support/processes.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_claim_bytes = std::size_t{64} * 1024;

// Shell scripts redirect descriptors up to 9 by number, and bash keeps its own from 10 and at 255.
constexpr int lowest_held_descriptor = 100;

[[noreturn]] void refuse_folder(const fs::path& path) {
  throw InputError("cannot keep claims in {}: {}; name another folder with --claim-folder",
                   in_quotes(path.string()), error_text(errno));
}

// False if another holds it and `kind` has LOCK_NB. NFS, for one, refuses some of these locks.
bool lock_file(int file, int kind) {
  while (flock(file, kind) != 0) {
    if (errno == EWOULDBLOCK) {
      return false;
    }
    if (errno != EINTR) {
      throw InputError(
          "cannot lock the claims ({}); name a folder on a local disk with --claim-folder",
          error_text(errno));
    }
  }
  return true;
}

// The host's folder is as open as the one that it lies in.
int open_folder(const fs::path& path) {
  struct stat above{};
  std::error_code ignored;
  fs::create_directories(path.parent_path().parent_path(), ignored);
  mkdir(path.parent_path().c_str(), S_IRWXU);
  if (stat(path.parent_path().c_str(), &above) == 0 && mkdir(path.c_str(), S_IRWXU) == 0) {
    chmod(path.c_str(), above.st_mode);
  }
  const int folder = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) {
    refuse_folder(path);
  }
  return folder;
}

// Lines of a key and a value, so that another release can read what it knows.
std::string claim_text(const Claim& claim) {
  return fmt::format("job {}\npid {}\ncommand {}\ngpus {}\nshares {}\nranks-per-gpu {}\ncpus {}\n",
                     printable(claim.job), claim.pid, printable(claim.command), join(claim.gpus),
                     claim.shares, claim.ranks_per_gpu, claim.cpus.to_list());
}

void read_claim(const std::string& text, Claim& claim) {
  Environment values;
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t space = std::min(line.find(' '), line.size());
    values.emplace(line.substr(0, space), trim(line.substr(space)));
  }
  claim.job = values["job"];
  claim.pid = parse_integer<int>(values["pid"]).value_or(0);
  claim.command = printable(values["command"]);
  for (const std::string_view gpu : split(values["gpus"], ",")) {
    claim.gpus.push_back(printable(gpu));
  }
  claim.shares = parse_integer<std::uint16_t>(values["shares"]).value_or(1);
  claim.ranks_per_gpu = parse_integer<std::uint16_t>(values["ranks-per-gpu"]).value_or(1);
  claim.cpus = CpuSet::from_list(values["cpus"]).value_or(CpuSet{});
}

bool is_private_folder(const fs::path& path) {
  struct stat folder{};
  return lstat(path.c_str(), &folder) == 0 && S_ISDIR(folder.st_mode) &&
         folder.st_uid == geteuid() && (folder.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

}  // namespace

// TMPDIR differs between a user's jobs, so it is not asked. If another user has taken the name in
// /tmp, the home directory serves from then on.
fs::path claim_folder(const std::optional<std::string>& named, const Environment& environment,
                      bool makes_it) {
  if (named) {
    return fs::path(*named) / host_name();
  }
  const fs::path at_home =
      fs::path(lookup(environment, "HOME").value_or("/")) / ".cache/rankbind-claims";
  const fs::path usual = fmt::format("/tmp/rankbind-claims-{}", geteuid());
  if (makes_it) {
    mkdir(usual.c_str(), S_IRWXU);
  }
  return (!is_private_folder(usual) || is_private_folder(at_home) ? at_home : usual) / host_name();
}

LockedFolder::LockedFolder(fs::path path) : path_(std::move(path)), lock_(open_folder(path_)) {
  lock_file(lock_.get(), LOCK_EX);
}

std::vector<Claim> LockedFolder::live_claims() {
  std::vector<Claim> claims;
  for (const std::string& name : list_directory(path_)) {
    const auto ticket = parse_integer<std::uint32_t>(name.substr(0, name.find('.')));
    Claim claim{.ticket = ticket.value_or(0), .is_waiting = name.ends_with(".wait")};
    if (file_of(claim).filename() != name) {
      continue;
    }
    last_ticket_ = std::max(last_ticket_, claim.ticket);
    const FileDescriptor file(watch(claim));
    if (!file || lock_file(file.get(), LOCK_EX | LOCK_NB)) {
      unlink(file_of(claim).c_str());  // in a shared folder, only its owner can
    } else {
      read_claim(head_of(file_of(claim), max_claim_bytes), claim);
      claims.push_back(std::move(claim));
    }
  }
  std::ranges::sort(claims, {}, &Claim::ticket);
  return claims;
}

void LockedFolder::add(Claim& claim) {
  constexpr mode_t readable = S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH;
  claim.ticket = ++last_ticket_;
  const FileDescriptor file(
      open(file_of(claim).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, readable));
  if (!file || fchmod(file.get(), readable) != 0 || !write_all(file.get(), claim_text(claim))) {
    refuse_folder(path_);
  }
}

// It is open for writing only so that inotify tells its last closing from a reader's.
int LockedFolder::hold(const Claim& claim) const {
  const FileDescriptor file(open(file_of(claim).c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  const int inherited = fcntl(file.get(), F_DUPFD, lowest_held_descriptor);
  if (inherited < 0) {
    refuse_folder(path_);
  }
  lock_file(inherited, LOCK_SH);
  return inherited;
}

int LockedFolder::watch(const Claim& claim) const {
  return open(file_of(claim).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

fs::path LockedFolder::file_of(const Claim& claim) const {
  return path_ / fmt::format("{}.{}", claim.ticket, claim.is_waiting ? "wait" : "claim");
}

void wait_for_release(const FileDescriptor& watched) {
  if (watched) {
    lock_file(watched.get(), LOCK_EX);
  }
}

}  // namespace rankbind
