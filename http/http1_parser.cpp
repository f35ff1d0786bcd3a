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

  static int on_chunk_end(llhttp_t* llhttp) {
    Http1Parser& parser = of(llhttp);
    parser.in_chunk_ = Http1Parser::InChunk::start;
    return (llhttp->flags & F_TRAILING) != 0 ? HPE_OK : HPE_PAUSED;
  }

  static int on_message_end(llhttp_t* llhttp) {
    of(llhttp).in_chunk_ = Http1Parser::InChunk::ended;
    return HPE_PAUSED;
  }

  static const llhttp_settings_t* settings() {
    static const llhttp_settings_t all = [] {
      llhttp_settings_t made{};
      made.on_header_field = on_name;
      made.on_header_field_complete = on_name_end;
      made.on_header_value = on_value;
      made.on_headers_complete = on_head_end;
      made.on_body = on_body;
      made.on_chunk_complete = on_chunk_end;
      made.on_message_complete = on_message_end;
      return made;
    }();
    return &all;
  }
};

namespace {

constexpr size_t kUsualFields = 16;
constexpr std::string_view kNotHttp = "its first line is not that of HTTP/1.0 or HTTP/1.1";
constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";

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
  line_.clear();
  in_start_line_ = true;
  in_name_ = false;
  overhead_ = 0;
  body_ = Body::done;
}

Http1Parser::Progress Http1Parser::refuse(Progress progress, std::string_view fault) {
  fault_ = fault;
  body_ = Body::failed;
  return progress;
}

// So that another protocol is told apart without waiting for the end of a line.
bool Http1Parser::could_start(std::string_view part) const {
  constexpr size_t kEnough = 20;
  const std::string_view start = trim(part.substr(0, kEnough), "\r");
  if (expect_ != Expect::request) return std::string_view("HTTP/").starts_with(start.substr(0, 5));
  const Halves method = cut(start, " ");
  return start.empty() || (is_token(method.before) && method.before.size() < kEnough);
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
    const std::string_view line = line_.empty() && part.ends_with('\n') ? part : line_.append(part);
    if (!line.ends_with('\n')) {
      if (in_start_line_ && !could_start(line)) return refuse(Progress::malformed, kNotHttp);
      continue;
    }
    const Progress progress = read_line(line);
    line_.clear();
    if (progress != Progress::incomplete) return progress;
  }
  return Progress::incomplete;
}

Http1Parser::Progress Http1Parser::read_line(std::string_view line) {
  if (line.size() < 2 || line.find('\r') != line.size() - 2)
    return refuse(Progress::malformed, "a line does not end in CRLF");
  if (line.front() == ' ' || line.front() == '\t' || line.front() == ':')
    return refuse(Progress::malformed, "a header line is folded or has no name");
  const std::string_view text = line.substr(0, line.size() - 2);
  const bool ends_head = text.empty() && !in_start_line_;
  std::string_view before;
  if (in_start_line_ && !text.empty()) {
    in_start_line_ = false;
    if (!(expect_ == Expect::request ? parse_request_line(text) : parse_status_line(text)))
      return refuse(Progress::malformed, kNotHttp);
    if (head_.method != "GET" && is_one_of(head_.method, known_methods())) {
      before = "GET";
      line.remove_prefix(head_.method.size());
    }
  } else if (text.ends_with(' ') || text.ends_with('\t')) {
    before = trim(text, " \t");
    line.remove_prefix(text.size());
  }
  llhttp_errno_t result = before.empty() ? HPE_OK : llhttp_execute(&llhttp_, before.data(), before.size());
  if (result == HPE_OK) result = llhttp_execute(&llhttp_, line.data(), line.size());
  if (result != HPE_OK && !(ends_head && result == HPE_PAUSED))
    return refuse(Progress::malformed, llhttp_get_error_reason(&llhttp_));
  if (head_.fields.size() > kMaxFields) return refuse(Progress::too_large, "it has more than 256 headers");
  return ends_head ? finish_head() : Progress::incomplete;
}

bool Http1Parser::may_have_body() const {
  if (expect_ == Expect::request) return true;
  return expect_ == Expect::response && status_has_body(head_.status);
}

Http1Parser::Progress Http1Parser::finish_head() {
  in_chunk_ = InChunk::start;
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

// Takes a chunk's size, or the blanks after it, from the front of `input`.
llhttp_errno_t Http1Parser::read_chunk_size(std::string_view& input) {
  const std::string_view digits = input.substr(0, input.find_first_not_of(kHexDigits));
  if (!digits.empty()) {
    if (std::exchange(in_chunk_, InChunk::digits) == InChunk::blanks) return HPE_INVALID_CHUNK_SIZE;
    input.remove_prefix(digits.size());
    return llhttp_execute(&llhttp_, digits.data(), digits.size());
  }
  const bool is_blank = in_chunk_ != InChunk::start && (input.front() == ' ' || input.front() == '\t');
  if (is_blank) input.remove_prefix(1);
  in_chunk_ = is_blank ? InChunk::blanks : InChunk::rest;
  return HPE_OK;
}

Chunk Http1Parser::read_chunks(Buffer& input) {
  char* const start = input.data();
  gathered_end_ = start;
  std::string_view rest = input.view();
  llhttp_errno_t result = HPE_OK;
  while (result == HPE_OK && !rest.empty()) {
    if (in_chunk_ != InChunk::rest) {
      result = read_chunk_size(rest);
      continue;
    }
    result = llhttp_execute(&llhttp_, rest.data(), rest.size());
    rest.remove_prefix(result == HPE_PAUSED
                           ? static_cast<size_t>(llhttp_get_error_pos(&llhttp_) - rest.data())
                           : rest.size());
    if (result != HPE_PAUSED || in_chunk_ == InChunk::ended) continue;
    llhttp_resume(&llhttp_);
    result = HPE_OK;
  }
  const std::string_view bytes(start, gathered_end_);
  const size_t used = input.size() - rest.size();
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
