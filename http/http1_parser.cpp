#include "http/http1_parser.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"

namespace outgate {

struct Http1Callbacks {
  static Http1Parser& of(llhttp_t* llhttp) { return *static_cast<Http1Parser*>(llhttp->data); }

  static int on_name(llhttp_t* llhttp, const char* at, size_t size) {
    Http1Parser& parser = of(llhttp);
    if (!std::exchange(parser.in_name_, true)) parser.filling_->emplace_back();
    parser.filling_->back().name.append(at, size);
    return 0;
  }

  static int on_name_end(llhttp_t* llhttp) {
    // A trailer line can start with a colon, since only the lines of a head are checked beforehand.
    Http1Parser& parser = of(llhttp);
    return std::exchange(parser.in_name_, false) && !parser.filling_->back().name.empty() ? 0 : -1;
  }

  static int on_value(llhttp_t* llhttp, const char* at, size_t size) {
    of(llhttp).filling_->back().value.append(at, size);
    return 0;
  }

  // llhttp reads only chunked bodies. It is told that there is no other kind, and we count those bytes.
  static int on_head_end(llhttp_t* llhttp) {
    Http1Parser& parser = of(llhttp);
    parser.filling_ = &parser.trailers_;
    return (llhttp->flags & F_CHUNKED) != 0 && parser.may_have_body() ? 0 : 1;
  }

  // Moves each chunk's data up against the last, over framing that has been read.
  static int on_body(llhttp_t* llhttp, const char* at, size_t size) {
    Http1Parser& parser = of(llhttp);
    if (parser.gathered_end_ != at) std::memmove(parser.gathered_end_, at, size);
    parser.gathered_end_ += size;
    return 0;
  }

  static int on_message_end(llhttp_t* /*llhttp*/) { return HPE_PAUSED; }

  static const llhttp_settings_t* settings() {
    static const llhttp_settings_t all = [] {
      llhttp_settings_t made{};
      made.on_header_field = on_name;
      made.on_header_field_complete = on_name_end;
      made.on_header_value = on_value;
      made.on_headers_complete = on_head_end;
      made.on_body = on_body;
      made.on_message_complete = on_message_end;
      return made;
    }();
    return &all;
  }
};

namespace {

constexpr size_t kUsualFields = 16;

bool is_version(std::string_view text) { return text == "HTTP/1.1" || text == "HTTP/1.0"; }
bool is_forbidden_in_text(char c) { return is_control(c) && c != '\t'; }

void trim_values(Fields& fields) {
  for (Field& field : fields) {
    while (field.value.ends_with(' ') || field.value.ends_with('\t')) field.value.pop_back();
  }
}

}  // namespace

void Http1Parser::start(Expect expect) {
  llhttp_init(&llhttp_, expect == Expect::request ? HTTP_REQUEST : HTTP_RESPONSE, Http1Callbacks::settings());
  llhttp_.data = this;
  expect_ = expect;
  std::destroy_at(&head_);  // Cheaper than assigning to each member.
  std::construct_at(&head_);
  trailers_.clear();
  filling_ = &head_.fields;
  fault_ = {};
  start_line_.clear();
  in_start_line_ = true;
  in_name_ = after_cr_ = false;
  line_length_ = overhead_ = 0;
  body_ = Body::done;
}

Http1Parser::Progress Http1Parser::refuse(Progress progress, std::string_view fault) {
  fault_ = fault;
  body_ = Body::failed;
  return progress;
}

// `part` is a line with its line feed, or as much of one as has come.
bool Http1Parser::check_line_part(std::string_view part) {
  if (line_length_ == 0 && (part.front() == ' ' || part.front() == '\t' || part.front() == ':')) {
    fault_ = "a header line is folded or has no name";
    return false;
  }
  const bool ends_line = part.ends_with('\n');
  const std::string_view before_lf = part.substr(0, part.size() - (ends_line ? 1 : 0));
  const size_t cr = before_lf.find('\r');
  const bool stray_cr =
      !before_lf.empty() && (after_cr_ || (cr != std::string_view::npos && cr + 1 != before_lf.size()));
  if (!before_lf.empty()) after_cr_ = before_lf.ends_with('\r');
  if (stray_cr || (ends_line && !std::exchange(after_cr_, false))) {
    fault_ = "a line does not end in CRLF";
    return false;
  }
  return true;
}

bool Http1Parser::parse_request_line(std::string_view line) {
  const Halves method = cut(line, " ");
  const Halves target = cut(method.after, " ");
  if (!is_token(method.before) || target.before.empty() || !is_version(target.after)) return false;
  head_.method = method.before;
  head_.target = target.before;
  head_.is_http10 = target.after == "HTTP/1.0";
  return true;
}

bool Http1Parser::parse_status_line(std::string_view line) {
  const Halves version = cut(line, " ");
  const Halves code = cut(version.after, " ");
  const uint64_t status = parse_unsigned(code.before).value_or(0);
  if (!is_version(version.before) || code.before.size() != 3 || status < 100) return false;
  head_.status = static_cast<int>(status);
  head_.phrase = code.after;
  head_.is_http10 = version.before == "HTTP/1.0";
  return std::ranges::none_of(code.after, is_forbidden_in_text);
}

Http1Parser::Progress Http1Parser::read_head(Buffer& input) {
  if (head_.fields.capacity() == 0 && !input.empty()) head_.fields.reserve(kUsualFields);
  while (!input.empty()) {
    const std::string_view part =
        input.view().substr(0, std::min(input.view().find('\n'), input.size() - 1) + 1);
    input.consume(part.size());
    overhead_ += part.size();
    if (overhead_ > kMaxHeadSize) return refuse(Progress::too_large, "its head is larger than 64 KiB");
    if (!check_line_part(part)) return refuse(Progress::malformed, fault_);
    line_length_ += part.size();
    const bool is_blank = part.ends_with('\n') && line_length_ == 2;
    if (part.ends_with('\n')) line_length_ = 0;

    const bool ends_head = is_blank && !in_start_line_;
    if (in_start_line_) {
      start_line_ += cut(cut(part, "\r").before, "\n").before;
      if (line_length_ == 0 && !is_blank) {
        in_start_line_ = false;
        const bool ok =
            expect_ == Expect::request ? parse_request_line(start_line_) : parse_status_line(start_line_);
        if (!ok) return refuse(Progress::malformed, "its first line is not that of HTTP/1.0 or HTTP/1.1");
      }
    }
    const llhttp_errno_t result = llhttp_execute(&llhttp_, part.data(), part.size());
    if (result != HPE_OK && !(ends_head && result == HPE_PAUSED)) {
      return refuse(Progress::malformed, llhttp_get_error_reason(&llhttp_));
    }
    if (head_.fields.size() > kMaxFields) return refuse(Progress::too_large, "it has more than 256 headers");
    if (ends_head) return finish_head();
  }
  return Progress::incomplete;
}

bool Http1Parser::may_have_body() const {
  if (expect_ == Expect::request) return true;
  return expect_ == Expect::response && status_has_body(head_.status);
}

Http1Parser::Progress Http1Parser::finish_head() {
  trim_values(head_.fields);
  head_.hop = take_hop_fields(head_.fields);
  const HopFields& hop = head_.hop;
  if (!hop.fault.empty()) return refuse(Progress::malformed, hop.fault);
  if (hop.chunked && (head_.is_http10 || (llhttp_.flags & F_CHUNKED) == 0)) {
    return refuse(Progress::malformed, "its Transfer-Encoding is ambiguous");
  }

  overhead_ = 0;
  remaining_ = hop.length.value_or(0);
  if (!may_have_body()) {
    body_ = Body::done;
  } else if (hop.chunked) {
    body_ = Body::chunked;
  } else if (hop.length || expect_ == Expect::request) {
    body_ = remaining_ > 0 ? Body::counted : Body::done;
  } else {
    body_ = Body::until_close;
  }
  head_.framing = {body_ != Body::done, hop.length};
  return Progress::complete;
}

Chunk Http1Parser::read_body(Buffer& input) {
  if (body_ == Body::done) return {{}, Chunk::State::last};
  if (body_ == Body::failed) return {{}, Chunk::State::malformed};
  if (input.empty()) return {};
  if (body_ == Body::chunked) return read_chunks(input);

  std::string_view bytes = input.view();
  if (body_ == Body::counted) {
    bytes = bytes.substr(0, remaining_);
    remaining_ -= bytes.size();
    if (remaining_ == 0) body_ = Body::done;
  }
  input.consume(bytes.size());
  return {bytes, body_ == Body::done ? Chunk::State::last : Chunk::State::more};
}

Chunk Http1Parser::read_chunks(Buffer& input) {
  char* const start = input.data();
  gathered_end_ = start;
  const llhttp_errno_t result = llhttp_execute(&llhttp_, start, input.size());
  const std::string_view bytes(start, gathered_end_);
  const size_t used =
      result == HPE_PAUSED ? static_cast<size_t>(llhttp_get_error_pos(&llhttp_) - start) : input.size();
  input.consume(used);
  overhead_ = (bytes.empty() ? overhead_ + used : 0);

  if (result == HPE_PAUSED && trailers_.size() <= kMaxFields) {
    body_ = Body::done;
    trim_values(trailers_);
    take_hop_fields(trailers_);
    return {bytes, Chunk::State::last};
  }
  if (result == HPE_OK && overhead_ <= kMaxHeadSize && trailers_.size() <= kMaxFields) return {bytes};
  refuse(Progress::malformed,
         "its chunked framing is broken, or its chunk extensions or trailers are too long");
  return {{}, Chunk::State::malformed};
}

}  // namespace outgate
