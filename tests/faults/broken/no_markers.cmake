# Copies do not say where they have been.
set(old "message.properties.push_back({pathProperty, path});")
set(new "")
