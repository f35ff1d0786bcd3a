#include "service/event_feed.hpp"

#include "http/http1_wire.hpp"
#include "net/job.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxWaiting = 2 * kMiB;
// After the feed has closed.
constexpr Duration kTimeToRead = std::chrono::minutes(1);

}  // namespace

void EventFeed::add(std::string_view lines) {
  if (closed_) return;
  closed_ = waiting_.size() > kMaxWaiting;
  waiting_ +=
      closed_
          ? R"({"type":"dropped","error":"this reader fell behind, and gets no more; the audit log has every record"})"
            "\n"
          : lines;
  changed_.notify();
}

void EventFeed::close() {
  closed_ = true;
  changed_.notify();
}

Task<> EventFeed::serve(std::shared_ptr<EventFeed> feed, Fd socket) {
  Stream stream(std::move(socket));
  stream.socket().on_hangup = [&stream, &feed] {
    if (stream.socket().broken()) feed->close();
  };
  Http1Wire wire(stream);
  wire.put_line({"HTTP/1.1 200 OK"});
  const Fields fields = {{"Content-Type", "application/x-ndjson"}, {"Connection", "close"}};
  wire.put_fields_and_framing(fields, {true, std::nullopt}, true);
  for (bool is_last = false; !is_last;) {
    is_last = feed->closed_;
    wire.put(std::exchange(feed->waiting_, {}));
    if (is_last) wire.put_end({});
    std::optional<bool> sent = co_await with_timeout(kTimeToRead, stream.flush());
    while (!sent && !feed->closed_) sent = co_await with_timeout(kTimeToRead, stream.flush());
    if (sent != true) break;
    while (feed->waiting_.empty() && !feed->closed_) co_await feed->changed_.wait();
  }
  feed->close();
}

}  // namespace outgate
