#include "adapters/amqp/listener/login.h"

#include <fmt/format.h>

#include <utility>

#include "mappings/text/text.h"

namespace topicbridge::amqp {

void Login::start(Done done) {
  done_ = std::move(done);
  transport_->open([this](const std::string& failure) {
    if (!failure.empty()) {
      fail(failure);
      return;
    }
    const std::string name = transport_->certifiedName();
    if (gateway_.bus().authority.findUser(name) != nullptr) certified_ = name;
    read();
  });
}

void Login::read() {
  const auto buffer = std::make_shared<std::vector<char>>(kibibyte);
  transport_->readSome(*buffer, [this, buffer](const std::string& failure, size_t bytes) {
    in_.append(buffer->data(), bytes);
    // A port check connects and says nothing, which is no failure.
    failure.empty() ? advance() : fail("");
  });
}

void Login::advance() {
  try {
    const bool sawHeader = frames_.sawHeader();
    std::string_view rest = in_;
    const auto piece = frames_.next(rest);
    in_ = std::string(rest);
    if (!piece) {
      read();
    } else if (sawHeader) {
      readFrame(SaslFrame(*piece));
    } else {
      readHeader(*piece);
    }
  } catch (const Undecodable&) {
    fail("it sent a malformed SASL frame");
  }
}

void Login::readHeader(const std::string& header) {
  if (header == amqpHeader) {
    in_.insert(0, header);
    admit(certified_ || !terms_.anonymous ? certified_ : anonymousUser);
    return;
  }
  out_ = saslHeader;
  if (header != saslHeader) {
    const char* const likely = header.starts_with('\x16') ? "; it may be using amqps://" : "";
    send([this, likely] { fail(fmt::format("it does not speak AMQP 1.0{}", likely)); });
    return;
  }
  std::vector<std::string_view> offered;
  if (certified_) offered.emplace_back("EXTERNAL");
  if (terms_.passwords) offered.emplace_back("PLAIN");
  if (terms_.anonymous) offered.emplace_back("ANONYMOUS");
  Data data;
  putSymbols(data.start(SaslFrame::mechanisms, PN_LIST), offered);
  appendSaslFrame(data, out_);
  send([this] { advance(); });
}

void Login::readFrame(const SaslFrame& frame) {
  if (frame.fields.empty()) {
    send([this] { advance(); });
    return;
  }
  Data data;
  pn_data_t* const fields = data.open(frame.fields);
  const auto nextText = [&] { return pn_data_next(fields) ? textAt(fields) : std::nullopt; };
  if (frame.code != (challenged_ ? SaslFrame::response : SaslFrame::init)) throw Undecodable("out of turn");
  const std::string mechanism(challenged_ ? "PLAIN" : nextText().value_or(""));
  if (mechanism == "EXTERNAL" && certified_) {
    conclude(SaslOutcome::ok, *certified_);
  } else if (mechanism == "ANONYMOUS" && terms_.anonymous) {
    conclude(SaslOutcome::ok, anonymousUser);
  } else if (mechanism != "PLAIN" || !terms_.passwords) {
    conclude(SaslOutcome::wrong,
             fmt::format("it chose the SASL mechanism {}, which is not offered", inQuotes(mechanism)));
  } else if (const auto response = nextText(); response || std::exchange(challenged_, true)) {
    checkPassword(response.value_or(""));
  } else {
    pn_data_put_binary(data.start(SaslFrame::challenge, PN_LIST), bytesOf(""));
    appendSaslFrame(data, out_);
    send([this] { advance(); });
  }
}

void Login::checkPassword(std::string_view response) {
  const std::string_view actsAs = takeUntil(response, '\0');
  const std::string user(takeUntil(response, '\0'));
  if ((!actsAs.empty() && actsAs != user) || std::max(user.size(), response.size()) > maxPasswordBytes) {
    conclude(SaslOutcome::wrong, "its login is too long, or asks to act as another user");
    return;
  }
  const auto checked = [this, user](Logins::Verdict verdict) {
    using enum Logins::Verdict;
    switch (verdict) {
      case accepted: conclude(SaslOutcome::ok, user); break;
      case wrong: conclude(SaslOutcome::wrong, ""); break;  // Logins has logged it.
      case lockedOut: conclude(SaslOutcome::tryLater, "too many logins from that address have failed"); break;
      case busy: conclude(SaslOutcome::tryLater, "too many logins are waiting"); break;
    }
  };
  gateway_.logins().check(user, std::string(response), address_, lifetime_(checked));
}

void Login::conclude(SaslOutcome outcome, const std::string& userOrFailure) {
  Data data;
  pn_data_put_ubyte(data.start(SaslFrame::outcome, PN_LIST), static_cast<std::uint8_t>(outcome));
  appendSaslFrame(data, out_);
  if (outcome == SaslOutcome::ok) {
    admit(userOrFailure);
  } else {
    send([this, userOrFailure] { fail(userOrFailure); });
  }
}

void Login::admit(std::optional<std::string> user) {
  std::exchange(done_, nullptr)(
      Admitted{std::move(transport_), std::move(user), std::move(in_), std::move(out_)}, "");
}

void Login::send(Task sent) {
  const auto bytes = std::make_shared<std::string>(std::exchange(out_, {}));
  transport_->writeSome(*bytes,
                        [this, bytes, sent = std::move(sent)](const std::string& failure, size_t count) {
                          out_ = bytes->substr(count);
                          if (!failure.empty()) {
                            fail("");
                          } else if (out_.empty()) {
                            sent();
                          } else {
                            send(sent);
                          }
                        });
}

void Login::fail(const std::string& failure) { std::exchange(done_, nullptr)(std::nullopt, failure); }

}  // namespace topicbridge::amqp
