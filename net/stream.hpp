// A connection, plain or TLS. It drives OpenSSL itself, through a BIO that reads from the socket and writes
// to a pooled buffer. Several TLS records then leave in one system call, and an idle stream holds no buffer.
//
// Reading and writing never wait by themselves: fill() and put() do what can be done now, and the caller
// awaits readable() or flush().
#pragma once

#include <openssl/types.h>

#include <memory>
#include <string_view>

#include "net/buffer.hpp"
#include "net/socket.hpp"

namespace outgate {

class Stream : NonMovable {
 public:
  explicit Stream(Fd fd) : socket_(std::move(fd)) {}
  ~Stream();

  Socket& socket() { return socket_; }
  SSL* tls() const { return tls_; }

  // Takes over `tls` and runs its handshake, starting with any bytes still in input().
  Task<bool> handshake(SSL* tls);
  // OpenSSL's error code, if TLS failed.
  unsigned long tls_error() const { return tls_error_; }

  // What has been read and not yet consumed.
  Buffer& input() { return input_; }
  // Adds to input(), up to kReadSize in all. After `later`, wait for readable().
  Io fill();
  Event& readable() { return yielded_ ? Loop::current().end_of_turn() : socket_.readable(); }
  // Reads until input() holds `count` bytes, which is at most kReadSize. False if the stream ends first.
  Task<bool> fill_to(size_t count);

  // Between two plain streams with nothing queued, moves what has come without copying it, and gives its
  // size. What `to` does not take at once is left in input(). Only fill() tells whether more may come.
  size_t splice_to(Stream& to);

  // Queues bytes. The caller bounds the queue by flushing before it puts more.
  void put(std::string_view bytes);
  // The same for a few short parts, and a CRLF.
  void put_line(std::initializer_list<std::string_view> parts);
  size_t queued() const { return output_.size() + sealed_.size(); }
  // `done` once the kernel has everything.
  Io flush_now();
  Task<bool> flush();

  // Drops the queue. Nothing more is sent, and closing resets the connection.
  void withdraw();
  // Ends the sending side once the queue has been flushed.
  void put_end() { ending_ = true; }
  // Ends the sending side, then reads on for a while. Closing with bytes unread would reset the connection,
  // and the peer might never see what it was sent.
  Task<> finish();

 private:
  friend struct StreamBio;
  Io fill_plain(std::span<char> room);
  Io fill_tls(std::span<char> room);
  Io tls_state(int result);
  void seal(std::string_view bytes);
  void seal_output();

  Socket socket_;
  SSL* tls_ = nullptr;
  Buffer input_;
  Buffer replay_;  // Bytes of the handshake that were read before it began.
  Buffer output_;  // Not yet encrypted, or the wire's bytes on a plain stream.
  Buffer sealed_{Buffer::Holds::ciphertext};
  Io input_end_ = Io::later;
  Io wire_ = Io::later;  // How the BIO's last read ended.
  unsigned long tls_error_ = 0;
  int fills_ = 0;
  bool yielded_ = false;
  bool failed_ = false;
  bool ending_ = false;
  bool said_goodbye_ = false;
  bool ended_ = false;
};

using StreamPtr = std::unique_ptr<Stream>;

}  // namespace outgate
