#include "tests/support/process.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

namespace topicbridge::test {
namespace {

// Whether `action`, bind or connect, works on that loopback port.
bool tryPort(std::uint16_t port, int (*action)(int, const sockaddr*, socklen_t)) {
  const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return false;
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const bool worked = action(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  close(probe);
  return worked;
}

// An abstract socket's name is a lock that ends with the process. The port is tried only under that lock,
// since a trial holds the port for a moment, in which its owner's server could not start.
bool reserve(std::uint16_t port) {
  const int lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (lock < 0) return false;
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(&address.sun_path[1], "topicbridge-test-port-{}", port);
  if (bind(lock, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 && tryPort(port, bind))
    return true;
  close(lock);
  return false;
}

void redirect(int target, const std::filesystem::path& file, int flags) {
  const int opened = open(file.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (opened >= 0) dup2(opened, target);
}

}  // namespace

bool eventually(const std::function<bool()>& condition, std::chrono::seconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (std::chrono::milliseconds pause(1); !condition();
       pause = std::min(2 * pause, std::chrono::milliseconds(50))) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

std::string contentsOf(const std::filesystem::path& file) {
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  return contents.str();
}

size_t countOf(const std::string& text, const std::string& piece) {
  size_t count = 0;
  for (size_t at = text.find(piece); at != std::string::npos; at = text.find(piece, at + 1)) ++count;
  return count;
}

std::uint16_t freePort() {
  for (std::uint16_t port = 22000; port < 32000; ++port) {
    if (reserve(port)) return port;
  }
  throw std::runtime_error("no free port");
}

bool accepts(std::uint16_t port) { return tryPort(port, connect); }

TempDir::TempDir() {
  std::string name = (std::filesystem::temp_directory_path() / "topicbridge-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make a temporary folder");
  path_ = name;
}

TempDir::TempDir(std::filesystem::path kept) : path_(std::move(kept)), isKept_(true) {
  std::filesystem::create_directories(path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  if (!isKept_) std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TempDir::write(const std::string& name, const std::string& contents) const {
  std::ofstream(path_ / name, std::ios::binary) << contents;
  return path_ / name;
}

Process::Process(const std::vector<std::string>& command, const std::filesystem::path& out,
                 const std::filesystem::path& err) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  const std::filesystem::path nothing = "/dev/null";
  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  redirect(STDIN_FILENO, nothing, O_RDONLY);
  redirect(STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_APPEND);
  redirect(STDERR_FILENO, err, O_WRONLY | O_CREAT | O_APPEND);
  execvp(arguments.front(), arguments.data());
  _exit(127);
}

Process::~Process() {
  signal(SIGKILL);
  wait();
}

void Process::signal(int number) const {
  if (!status_) kill(pid_, number);
}

void Process::reap(int options) {
  int status = 0;
  if (status_ || waitpid(pid_, &status, options) != pid_) return;
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool Process::running() {
  reap(WNOHANG);
  return !status_;
}

int Process::wait() {
  reap(0);
  return status_.value_or(-1);
}

std::uint64_t Process::figure(const std::string& file, const std::string& field) const {
  const std::string status = contentsOf(fmt::format("/proc/{}/{}", pid_, file));
  return std::stoull(status.substr(status.find(field) + field.size()));
}

size_t Process::threadsNamed(const std::string& name) const {
  size_t count = 0;
  for (const auto& thread : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid_)))
    count += contentsOf(thread.path() / "comm") == name + "\n" ? 1 : 0;
  return count;
}

std::chrono::duration<double> Process::cpuTime() const {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid_, &clock) != 0 || clock_gettime(clock, &time) != 0)
    throw std::runtime_error("the process has exited");
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

Result runCommand(const std::vector<std::string>& command) {
  const TempDir folder;
  const int status = Process(command, folder.path() / "out", folder.path() / "err").wait();
  return {status, contentsOf(folder.path() / "out"), contentsOf(folder.path() / "err")};
}

void mustRun(const std::vector<std::string>& command) {
  const Result result = runCommand(command);
  if (result.status != 0) throw std::runtime_error(command.front() + " failed: " + result.out + result.err);
}

}  // namespace topicbridge::test
