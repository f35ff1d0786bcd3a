#include "certs/authority.hpp"

#include <openssl/x509_vfy.h>

#include "tests/support.hpp"

namespace outgate {
namespace {

using std::chrono::days;
using std::chrono::hours;

bool verifies(X509& leaf, const Authority& authority, WallTime when) {
  const Handle<X509_STORE, X509_STORE_free> store(X509_STORE_new());
  const Handle<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  X509_STORE_add_cert(store.get(), parse_certificate(authority.pem()).get());
  X509_STORE_CTX_init(context.get(), store.get(), &leaf, nullptr);
  X509_STORE_CTX_set_flags(context.get(), X509_V_FLAG_X509_STRICT);
  X509_STORE_CTX_set_time(context.get(), 0, std::chrono::system_clock::to_time_t(when));
  return X509_verify_cert(context.get()) == 1;
}

TEST(Authority, ALeafIsValidWhereverTheClockGoes) {
  const WallTime start = wall_now();
  Authority authority = Authority::generate(start);
  for (const WallTime now : {start, start + days(6), start + days(400), start + days(2), start + days(824)}) {
    X509& leaf = authority.leaf(host("api.test"), now);
    EXPECT_TRUE(verifies(leaf, authority, now));
    EXPECT_TRUE(verifies(leaf, authority, now - hours(12)));
    EXPECT_LE(ASN1_TIME_compare(X509_get0_notAfter(&leaf),
                                X509_get0_notAfter(parse_certificate(authority.pem()).get())),
              0);
  }
}

TEST(Authority, LeavesBelongToTheirOwnCa) {
  const WallTime now = wall_now();
  Authority first = Authority::generate(now);
  Authority second = Authority::generate(now);
  EXPECT_FALSE(verifies(first.leaf(host("api.test"), now), second, now));
  EXPECT_TRUE(verifies(second.leaf(host("api.test"), now), second, now));
}

TEST(Pem, OnlyWholeCertificateBlocksAreTaken) {
  const std::string begin = "-----BEGIN CERTIFICATE-----\n";
  const std::string good = begin + "AAAA\n-----END CERTIFICATE-----";
  const std::string text =
      begin + "cut\n-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n" + good + "\n" + begin;
  EXPECT_THAT(certificate_blocks(text), testing::ElementsAre(good));
}

}  // namespace
}  // namespace outgate
