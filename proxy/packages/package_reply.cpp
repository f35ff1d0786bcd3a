#include "proxy/packages/package_reply.hpp"

#include <fmt/format.h>
#include <array>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// Reading this much that nobody wants is cheaper than a new connection.
constexpr uint64_t kMaxUnwanted = 256 * kKiB;

// What clients need. All others go, since they can tell what was fetched before, and how often.
constexpr auto kKept =
    std::to_array<std::string_view>({"content-type", "content-encoding", "etag", "last-modified", "location",
                                     "retry-after", "digest", "repr-digest", "docker-content-digest",
                                     "docker-distribution-api-version", "x-checksum-sha1", "x-checksum-md5"});

struct ByteRange {
  std::optional<uint64_t> first;  // Without it, `last` counts bytes at the end.
  std::optional<uint64_t> last;
};

// A server may ignore a range, and does so here if there are several.
std::optional<ByteRange> range_of(const Request& request) {
  const std::string_view value = field_value(request.fields, "Range");
  const Halves halves = cut(cut(value, "=").after, "-");
  const ByteRange range{parse_unsigned(halves.before), parse_unsigned(halves.after)};
  const bool is_valid = request.method == "GET" && value.starts_with("bytes=") && halves.found &&
                        (range.first || (halves.before.empty() && range.last)) &&
                        (halves.after.empty() || (range.last && range.last >= range.first));
  return is_valid ? std::optional(range) : std::nullopt;
}

std::string_view opaque_tag(std::string_view tag) { return tag.starts_with("W/") ? tag.substr(2) : tag; }

// RFC 9110, 13.2.2.
bool is_unmodified(const Request& request, const Fields& reply) {
  if (const std::string tags = all_values(request.fields, "If-None-Match"); !tags.empty()) {
    const std::string_view own = opaque_tag(field_value(reply, "ETag"));
    return std::ranges::any_of(split_words(tags, ","),
                               [&](std::string_view tag) { return tag == "*" || opaque_tag(tag) == own; });
  }
  const std::optional<WallTime> modified = parse_http_date(field_value(reply, "Last-Modified"));
  return modified && modified <= parse_http_date(field_value(request.fields, "If-Modified-Since"));
}

// Whether the part that the client has is of this very file.
bool may_resume(const Request& request, const Fields& reply) {
  const std::string_view condition = field_value(request.fields, "If-Range");
  const std::string_view modified = field_value(reply, "Last-Modified");
  const std::optional<WallTime> since = parse_http_date(field_value(request.fields, "If-Unmodified-Since"));
  return (condition.empty() || condition == field_value(reply, "ETag") || condition == modified) &&
         (!since || parse_http_date(modified) <= since);
}

// A cache may count its `max-age` down, so what the client is told is one of a few fixed values.
std::string_view caching_of(const Response& response) {
  const std::string value = lower(all_values(response.fields, "Cache-Control"));
  if (response.status / 100 != 2 || contains(value, "no-store")) return "no-store";
  if (contains(value, "immutable")) return "max-age=31536000, immutable";
  return contains(value, "max-age=") && !contains(value, "max-age=0") && !contains(value, "no-cache")
             ? "max-age=300"
             : "no-cache";
}

}  // namespace

std::optional<uint64_t> plain_range_start(const Request& request) {
  const std::optional<ByteRange> range = range_of(request);
  const bool is_plain = field_value(request.fields, "If-Range").empty() &&
                        field_value(request.fields, "If-Unmodified-Since").empty();
  return range && is_plain ? range->first : std::nullopt;
}

void PackageReply::put_head(const Response& response) {
  if (response.status < 200) return;
  if (on_head) on_head(response);
  Response head{response.status, std::string(usual_phrase(response.status)), {}, response.framing};
  std::ranges::copy_if(response.fields, std::back_inserter(head.fields),
                       [](const Field& field) { return is_one_of(lower(field.name), kKept); });
  head.fields.push_back({"Date", http_date(wall_now())});
  head.fields.push_back({"Cache-Control", std::string(caching_of(response))});
  head.fields.push_back({"Vary", "Accept, Accept-Encoding"});

  // `bytes FIRST-LAST/SIZE`, if Outgate asked for the later part of a file.
  const std::string_view part =
      response.status == 206 ? cut(field_value(response.fields, "Content-Range"), " ").after : "";
  const std::optional<uint64_t> size =
      response.status == 206 ? parse_unsigned(cut(part, "/").after) : response.framing.length;
  if (response.status == 200 || response.status == 206) {
    if (size) head.fields.push_back({"Accept-Ranges", "bytes"});
    if (is_unmodified(asked_, head.fields)) {
      head = {304, "Not Modified", std::move(head.fields)};
      left_ = 0;
    } else if (size && may_resume(asked_, head.fields)) {
      apply_range(head, parse_unsigned(cut(part, "-").before).value_or(0), *size);
    }
  }
  client_.take();
  client_.put_head(head);
  if (left_ == 0) finish();
}

// The registry's body starts at `offset` of a file of `size`.
void PackageReply::apply_range(Response& head, uint64_t offset, uint64_t size) {
  const std::optional<ByteRange> range = range_of(asked_);
  if (!range) return;
  const uint64_t first = range->first.value_or(size - std::min(size, range->last.value_or(0)));
  const uint64_t end = range->first && range->last && *range->last < size ? *range->last + 1 : size;
  const bool is_there = first < size && first >= offset;
  skip_ = is_there ? first - offset : 0;
  left_ = is_there ? end - first : 0;
  head = {is_there ? 206 : 416,
          is_there ? "Partial Content" : "Range Not Satisfiable",
          std::move(head.fields),
          {is_there, left_}};
  head.fields.push_back({"Content-Range", is_there ? fmt::format("bytes {}-{}/{}", first, end - 1, size)
                                                   : fmt::format("bytes */{}", size)});
}

void PackageReply::put(std::string_view bytes) {
  const size_t skipped = std::min<uint64_t>(skip_, bytes.size());
  skip_ -= skipped;
  bytes.remove_prefix(skipped);
  const std::string_view wanted = bytes.substr(0, left_.value_or(bytes.size()));
  unwanted_ += bytes.size() - wanted.size();
  if (wanted.empty()) return;
  client_.put(wanted);
  if (left_ && (*left_ -= wanted.size()) == 0) finish();
}

void PackageReply::finish() {
  if (left_.value_or(0) > 0) return client_.abort();
  if (!std::exchange(complete_, true)) client_.put_end({});
}

Task<bool> PackageReply::flush() {
  if (!is_flushed_) {
    const bool sent = co_await client_.flush();
    if (!sent) co_return false;
    is_flushed_ = complete_;
  }
  co_return unwanted_ <= kMaxUnwanted;
}

void PackageReply::abort() {
  if (!is_flushed_) client_.abort();
}

}  // namespace outgate
