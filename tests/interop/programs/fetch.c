/* Fetches a path over plain HTTP: fetch HOST PATH. It is linked with musl, whose resolver is its own. */
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char **words) {
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
  if (count != 3 || getaddrinfo(words[1], "80", &hints, &found) != 0) return 1;
  int fd = socket(found->ai_family, SOCK_STREAM, 0);
  if (connect(fd, found->ai_addr, found->ai_addrlen) != 0) return 1;
  dprintf(fd, "GET %s HTTP/1.0\r\nHost: %s\r\n\r\n", words[2], words[1]);
  char block[4096];
  for (ssize_t got; (got = read(fd, block, sizeof block)) > 0;) fwrite(block, 1, got, stdout);
}
