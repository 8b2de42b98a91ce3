#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmqc.h>
#include <cmqstrc.h>
#include <cmqxc.h>

#define CHECK(condition) \
  do { \
    if (!(condition)) { \
      fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
      exit(1); \
    } \
  } while (0)

/* Calls a verb, and checks its reason. */
#define GIVES(expected, verb, ...) \
  do { \
    MQLONG completion_, reason_; \
    verb(__VA_ARGS__, &completion_, &reason_); \
    if (reason_ != (expected) || (completion_ == MQCC_OK) != ((expected) == MQRC_NONE)) { \
      fprintf(stderr, "line %d: %s gave %d %s\n", __LINE__, #verb, reason_, MQRC_STR(reason_)); \
      exit(1); \
    } \
  } while (0)

#define DOES(...) GIVES(MQRC_NONE, __VA_ARGS__)
