/* Puts one persistent message to several queues.
 *
 *   cc -I PREFIX/inc distribution_list.c -L PREFIX/lib64 -lmqm_r -o distribution_list
 *   ./distribution_list QM TEXT QUEUE...
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmqc.h>

static MQLONG completion, reason;

static int failed(const char *verb) {
  if (completion == MQCC_FAILED) fprintf(stderr, "%s failed with %d\n", verb, reason);
  return completion == MQCC_FAILED;
}

static int put_to_all(MQHCONN connection, char *text, int count, char **queues, MQOR *names, MQRR *results) {
  MQOD od = {MQOD_DEFAULT};
  MQMD md = {MQMD_DEFAULT};
  MQPMO pmo = {MQPMO_DEFAULT};
  MQHOBJ list;

  for (int i = 0; i < count; i++) memcpy(names[i].ObjectName, queues[i], strnlen(queues[i], MQ_Q_NAME_LENGTH));
  od.Version = MQOD_VERSION_2;
  od.RecsPresent = count;
  od.ObjectRecPtr = names;
  MQOPEN(connection, &od, MQOO_OUTPUT, &list, &completion, &reason);
  if (failed("MQOPEN")) return EXIT_FAILURE;

  memcpy(md.Format, MQFMT_STRING, MQ_FORMAT_LENGTH);
  md.Persistence = MQPER_PERSISTENT;
  pmo.Version = MQPMO_VERSION_2;
  pmo.RecsPresent = count;
  pmo.ResponseRecPtr = results;
  MQPUT(connection, list, &md, &pmo, (MQLONG)strlen(text), text, &completion, &reason);
  if (failed("MQPUT")) return EXIT_FAILURE;

  /* The records are filled only if the destinations fared differently. */
  for (int i = 0; i < count; i++) printf("%s: %d\n", queues[i], reason == MQRC_MULTIPLE_REASONS ? results[i].Reason : reason);
  printf("%d local, %d remote, %d failed\n", pmo.KnownDestCount, pmo.UnknownDestCount, pmo.InvalidDestCount);
  MQCLOSE(connection, &list, MQCO_NONE, &completion, &reason);
  return failed("MQCLOSE");
}

int main(int argc, char **argv) {
  if (argc < 4) {
    fprintf(stderr, "usage: %s QM TEXT QUEUE...\n", argv[0]);
    return EXIT_FAILURE;
  }
  MQHCONN connection;
  MQCONN(argv[1], &connection, &completion, &reason);
  if (failed("MQCONN")) return EXIT_FAILURE;

  int count = argc - 3;
  MQOR *names = calloc(count, sizeof *names);
  MQRR *results = calloc(count, sizeof *results);
  int status = names && results ? put_to_all(connection, argv[2], count, argv + 3, names, results) : EXIT_FAILURE;
  free(names);
  free(results);
  MQDISC(&connection, &completion, &reason);
  return failed("MQDISC") || status;
}
