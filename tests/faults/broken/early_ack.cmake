# A source is acknowledged without waiting for the sync.
set(old "core_.store.whenStored([this, stored = std::move(stored)]")
set(new "core_.loop.post([this, stored = std::move(stored)]")
