#include "net/stream.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr size_t kTlsRecordSize = 16 * kKiB;
// A peer that provokes TLS messages and never reads them loses its connection here.
constexpr size_t kMaxSealed = 4 * kMiB;
// A stream that always has more to read lets the others run after this many reads.
constexpr int kFillsPerTurn = 8;
constexpr Duration kLingerQuiet = 2s;
constexpr Duration kLingerInAll = 30s;

// The queue is per thread, so an old error could be blamed on this connection. Looking costs less than
// clearing.
void forget_errors() {
  if (ERR_peek_error() != 0) ERR_clear_error();
}

}  // namespace

struct StreamBio {
  static Stream& owner(BIO* bio) { return *static_cast<Stream*>(BIO_get_data(bio)); }

  static int read(BIO* bio, char* data, size_t size, size_t* count) {
    Stream& stream = owner(bio);
    BIO_clear_retry_flags(bio);
    if (!stream.replay_.empty()) {
      *count = stream.replay_.view().copy(data, size);
      stream.replay_.consume(*count);
      stream.replay_.trim();
      return 1;
    }
    const Transfer got = stream.socket_.receive({data, size});
    stream.wire_ = got.state;
    *count = got.count;
    if (got.state == Io::later) BIO_set_retry_read(bio);
    return got.state == Io::done ? 1 : 0;
  }

  static int write(BIO* bio, const char* data, size_t size, size_t* count) {
    Buffer& sealed = owner(bio).sealed_;
    if (sealed.size() > kMaxSealed) return 0;
    sealed.append({data, size});
    *count = size;
    return 1;
  }

  static long control(BIO* bio, int command, long /*number*/, void* /*pointer*/) {
    return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && owner(bio).wire_ == Io::ended) ? 1 : 0;
  }

  static BIO* open(Stream& stream) {
    static BIO_METHOD* const method = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "outgate stream");
      BIO_meth_set_read_ex(made, read);
      BIO_meth_set_write_ex(made, write);
      BIO_meth_set_ctrl(made, control);
      return made;
    }();
    BIO* bio = BIO_new(method);
    if (bio == nullptr) throw std::bad_alloc();
    BIO_set_data(bio, &stream);
    BIO_set_init(bio, 1);
    return bio;
  }
};

Stream::~Stream() {
  // OpenSSL would refuse to resume the session of a connection that was closed without ceremony.
  if (tls_ != nullptr && tls_error_ == 0) SSL_set_shutdown(tls_, SSL_SENT_SHUTDOWN | SSL_RECEIVED_SHUTDOWN);
  SSL_free(tls_);
}

Io Stream::tls_state(int result) {
  const int error = SSL_get_error(tls_, result);
  if (error == SSL_ERROR_WANT_READ) return Io::later;
  if (error == SSL_ERROR_ZERO_RETURN) return Io::ended;
  tls_error_ = ERR_peek_error();
  ERR_clear_error();
  failed_ = true;
  return Io::broken;
}

Task<bool> Stream::handshake(SSL* tls) {
  tls_ = tls;
  BIO* bio = StreamBio::open(*this);
  SSL_set_bio(tls_, bio, bio);
  replay_.append(input_.view());
  input_.consume(input_.size());
  input_.trim();
  for (;;) {
    forget_errors();
    const int result = SSL_do_handshake(tls_);
    const Io state = result == 1 ? Io::done : tls_state(result);
    // All that a server has left to send is a ticket, which can leave with the reply to what has come
    // already.
    if (state == Io::done && SSL_is_server(tls_) == 1 && SSL_version(tls_) == TLS1_3_VERSION &&
        SSL_has_pending(tls_) == 1)
      co_return true;
    const bool flushed = co_await flush();
    if (state != Io::later || !flushed) co_return state == Io::done;
    if (!socket_.may_have_input()) co_await socket_.readable().wait();
  }
}

Io Stream::fill() {
  if (input_end_ != Io::later) return input_end_;
  yielded_ = ++fills_ > kFillsPerTurn;
  const size_t before = input_.size();
  const bool may_have_input =
      socket_.may_have_input() || (tls_ != nullptr && (SSL_has_pending(tls_) == 1 || !replay_.empty()));
  if (!yielded_ && may_have_input) {
    if (before >= kReadSize) return Io::done;
    const std::span<char> room = input_.room(kReadSize - before);
    const Io state = tls_ != nullptr ? fill_tls(room) : fill_plain(room);
    if (state == Io::ended || state == Io::broken) input_end_ = state;
    if (input_.size() > before) return Io::done;
  }
  fills_ = 0;
  input_.trim();
  return input_end_;
}

Io Stream::fill_plain(std::span<char> room) {
  const Transfer got = socket_.receive(room);
  input_.commit(got.count);
  return got.state;
}

Io Stream::fill_tls(std::span<char> room) {
  forget_errors();
  Io state = Io::done;
  do {
    size_t count = 0;
    const int result = SSL_read_ex(tls_, room.data(), room.size(), &count);
    if (result != 1) state = tls_state(result);
    input_.commit(count);
    room = room.subspan(count);
  } while (state == Io::done && !room.empty() && (socket_.may_have_input() || SSL_has_pending(tls_) == 1));
  return state;
}

size_t Stream::splice_to(Stream& to) {
  constexpr size_t kPiece = 2 * kReadSize;
  if (tls_ != nullptr || to.tls_ != nullptr || to.queued() > 0 || to.failed_) return 0;
  size_t moved = 0;
  for (int round = 0; round < kFillsPerTurn && input_.empty() && input_end_ == Io::later; ++round) {
    const Transfer passed = socket_.splice_to(to.socket_, kPiece, input_);
    if (passed.state == Io::broken) input_end_ = Io::broken;
    moved += passed.count;
    if (passed.count < kReadSize / 2) break;
  }
  return moved;
}

Task<bool> Stream::fill_to(size_t count) {
  while (input_.size() < count) {
    const Io state = fill();
    if (state == Io::ended || state == Io::broken) co_return false;
    if (state == Io::later) co_await readable().wait();
  }
  co_return true;
}

void Stream::seal(std::string_view bytes) {
  if (bytes.empty() || failed_) return;
  size_t count = 0;
  if (SSL_write_ex(tls_, bytes.data(), bytes.size(), &count) != 1) {
    ERR_clear_error();
    failed_ = true;
  }
}

void Stream::put(std::string_view bytes) {
  if (tls_ == nullptr || bytes.size() < kTlsRecordSize) {
    output_.append(bytes);
    return;
  }
  // Small pieces are gathered into one record. A large one is not worth the copy.
  seal_output();
  seal(bytes);
}

void Stream::put_line(std::initializer_list<std::string_view> parts) {
  size_t size = 2;
  for (const std::string_view part : parts) size += part.size();
  char* at = output_.room(size).data();
  for (const std::string_view part : parts) at = std::copy(part.begin(), part.end(), at);
  std::copy_n("\r\n", 2, at);
  output_.commit(size);
}

void Stream::seal_output() {
  seal(output_.view());
  output_.consume(output_.size());
  output_.trim();
}

Io Stream::flush_now() {
  if (tls_ != nullptr) {
    seal_output();
    if (ending_ && !failed_ && !std::exchange(said_goodbye_, true)) SSL_shutdown(tls_);
  }
  Buffer& wire = tls_ != nullptr ? sealed_ : output_;
  while (!wire.empty()) {
    const Transfer put = socket_.send(wire.view(), ending_ && !failed_);
    if (put.state != Io::done) return put.state;
    wire.consume(put.count);
  }
  wire.trim();
  if (failed_) return Io::broken;
  if (ending_ && !std::exchange(ended_, true)) {
    socket_.reset_on_close(false);
    ::shutdown(socket_.fd(), SHUT_WR);
  }
  return Io::done;
}

Task<bool> Stream::flush() {
  const bool sends = queued() > 0;
  if (tls_ != nullptr) seal_output();
  if (sends) co_await OthersFirst();
  Io state = flush_now();
  for (; state == Io::later; state = flush_now()) co_await socket_.writable().wait();
  if (sends) co_await OthersFirst();
  co_return state == Io::done;
}

void Stream::withdraw() {
  output_.consume(output_.size());
  sealed_.consume(sealed_.size());
  failed_ = true;
  socket_.reset_on_close(true);
}

Task<> Stream::finish() {
  put_end();
  const Deadline to_write(socket_.writable(), kLingerInAll);
  while (flush_now() == Io::later && !to_write.expired()) co_await socket_.writable().wait();

  const Deadline in_all(socket_.readable(), kLingerInAll);
  Deadline quiet(socket_.readable(), kLingerQuiet);
  while (!quiet.expired() && !in_all.expired()) {
    input_.consume(input_.size());
    const Io state = fill();
    if (state == Io::ended || state == Io::broken) break;
    if (state == Io::done) {
      quiet.set(kLingerQuiet);
    } else {
      co_await readable().wait();
    }
  }
}

}  // namespace outgate
