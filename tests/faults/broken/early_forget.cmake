# A copy is forgotten once it is sent, whatever the target says.
set(old "sink_->publish(flight.batch, done);")
set(new "sink_->publish(flight.batch, [](const auto&) {});
      core_.loop.post([done, count = flight.batch->messages.size()] {
        done(std::vector<Outcome>(count, Outcome{Outcome::Kind::confirmed}));
      });")
