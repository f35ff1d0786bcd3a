// Notes the URLs and headers that git LFS's batch API hands out.
#include "base/crypto.hpp"
#include "proxy/filters/filters.hpp"

namespace outgate {

FilterPtr lfs_filter(const ReplyScope& scope, bool notes_uploads) {
  return json_reader_filter([&scope, notes_uploads](const Json& batch) {
    for (const Json& object : batch["objects"].items()) {
      for (const auto& [name, action] : object["actions"].members()) {
        const std::optional<Url> url = Url::parse(action["href"].view());
        if (!url || (name != "download" && !notes_uploads)) continue;
        Issued::Redirect redirect{.method = name == "download" ? "GET" : name == "upload" ? "PUT" : "POST"};
        for (const auto& [field, value] : action["header"].members())
          redirect.fields.push_back(sha256_hex(value.view()));
        scope.hand_out(*url, std::move(redirect));
      }
    }
  });
}

}  // namespace outgate
