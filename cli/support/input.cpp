#include "cli/support/input.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <termios.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"
#include "mappings/text/units.h"

namespace topicbridge::cli {
namespace {

constexpr size_t maxPasswordInput = 64 * kibibyte;

Problem unreadable(const std::string& what) {
  return {fmt::format("cannot read {}: {}", what, std::generic_category().message(errno)),
          "check the path, and that this user may read it"};
}

void requireWithin(size_t bytes, size_t limit, const char* what) {
  if (bytes > limit)
    throw Problem(fmt::format("{} is over the limit of {}", what, formatSize(limit)),
                  "check that this is the right input");
}

std::string firstLineOf(Input& input) {
  const std::string text = normalizeText(input.lines(maxPasswordInput));
  return text.substr(0, text.find('\n'));
}

std::string ask(Input& input, const char* prompt) {
  termios usual{};
  tcgetattr(STDIN_FILENO, &usual);
  termios silent = usual;
  silent.c_lflag = (silent.c_lflag & ~static_cast<tcflag_t>(ECHO)) | ECHONL;
  tcsetattr(STDIN_FILENO, TCSANOW, &silent);
  fmt::print(stderr, "{}", prompt);
  std::string answer = firstLineOf(input);
  tcsetattr(STDIN_FILENO, TCSANOW, &usual);
  return answer;
}

}  // namespace

Input::Input(const std::string& file, Kind kind) : mayBeUtf16_(kind == Kind::text) {
  if (!file.empty()) descriptor_ = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) throw unreadable(inQuotes(file));
}

Input::~Input() {
  if (descriptor_ != STDIN_FILENO) close(descriptor_);
}

bool Input::isTerminal() const { return isatty(descriptor_) != 0; }

bool Input::readMore() {
  constexpr size_t block = 256 * kibibyte;
  const size_t before = pending_.size();
  pending_.resize(before + block);
  const ssize_t count = read(descriptor_, &pending_[before], block);
  if (count < 0) throw unreadable("the input");
  pending_.resize(before + static_cast<size_t>(count));
  return count > 0;
}

std::string Input::lines(size_t maxLineBytes) {
  for (size_t searched = 0; readMore(); searched = pending_.size()) {
    if (std::exchange(mayBeUtf16_, false) && isUtf16(pending_)) return rest(maxLineBytes);
    const size_t last = std::string_view(pending_).substr(searched).rfind('\n');
    if (last != std::string_view::npos) {
      std::string whole = std::exchange(pending_, pending_.substr(searched + last + 1));
      whole.resize(searched + last + 1);
      return whole;
    }
    requireWithin(pending_.size(), maxLineBytes, "a line");
  }
  return std::exchange(pending_, {});
}

std::string Input::rest(size_t maxBytes) {
  while (readMore()) requireWithin(pending_.size(), maxBytes, "the input");
  return std::exchange(pending_, {});
}

std::string readPassword(const std::string& file, bool twice) {
  Input input(file, Input::Kind::text);
  if (!input.isTerminal()) return firstLineOf(input);
  std::string password = ask(input, twice ? "New password: " : "Password: ");
  if (twice && ask(input, "Again: ") != password) throw Problem("the two passwords differ", "try again");
  return password;
}

}  // namespace topicbridge::cli
