/* Gives each verb every version of its structures, in blocks of exactly their length. Valgrind sees any overrun. */
#include "check.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const size_t MD[] = {324, 364}, OD[] = {168, 208, 344, 424}, PMO[] = {128, 160, 184}, GMO[] = {72, 80, 100, 112};
static const size_t CNO[] = {12, 24, 152, 168, 200, 224, 256, 272}, CSP[] = {56, 80, 104}, STS[] = {224, 280};
static const size_t SCO[] = {536, 544, 560, 568, 632, 648, 672};
static const size_t CD[] = {984, 1312, 1480, 1568, 1584, 1688, 1792, 1888, 1912, 1920, 1984, 1992, 2000};

static void *cut(const void *whole, size_t length) { return memcpy(malloc(length), whole, length); }

#define CUT(whole, lengths, version) ((whole).Version = (version), cut(&(whole), (lengths)[(version)-1]))

static void connect_in_every_version(char *password) {
  for (int round = 0; round < COUNT(CD); round++) {
    MQCNO cno = {MQCNO_DEFAULT};
    MQCD cd = {MQCD_CLIENT_CONN_DEFAULT};
    MQCSP csp = {MQCSP_DEFAULT};
    MQSCO sco = {MQSCO_DEFAULT};
    strcpy(cd.ChannelName, "DEV.APP.SVRCONN");
    sprintf(cd.ConnectionName, "127.0.0.1(%s)", getenv("TEST_PORT"));
    strcpy(cd.UserIdentifier, "app");
    strcpy(cd.Password, password);
    csp.AuthenticationType = MQCSP_AUTH_USER_ID_AND_PWD;
    csp.CSPUserIdPtr = "app";
    csp.CSPUserIdLength = 3;
    csp.CSPPasswordPtr = password;
    csp.CSPPasswordLength = strlen(password);
    cno.ClientConnPtr = CUT(cd, CD, round + 1);
    cno.SecurityParmsPtr = CUT(csp, CSP, round % COUNT(CSP) + 1);
    cno.SSLConfigPtr = CUT(sco, SCO, round % COUNT(SCO) + 1);
    MQCNO *options = CUT(cno, CNO, round < COUNT(CNO) ? round + 1 : 8);
    char *name = cut("QM1", 4);
    MQHCONN connection;
    DOES(MQCONNX, name, options, &connection);
    DOES(MQDISC, &connection);
    free(name), free(options), free(cno.ClientConnPtr), free(cno.SecurityParmsPtr), free(cno.SSLConfigPtr);
  }
}

static void put_and_get(MQHCONN connection, int round) {
  MQOD od = {MQOD_DEFAULT};
  MQMD md = {MQMD_DEFAULT};
  MQPMO pmo = {MQPMO_DEFAULT};
  MQGMO gmo = {MQGMO_DEFAULT};
  MQSTS sts = {MQSTS_DEFAULT};
  strcpy(od.ObjectName, "APP.Q");
  MQOD *object = CUT(od, OD, round % 4 + 1);
  MQMD *sent = CUT(md, MD, round % 2 + 1), *got = CUT(md, MD, round / 2 % 2 + 1);
  MQPMO *putting = CUT(pmo, PMO, round % 3 + 1);
  MQGMO *getting = CUT(gmo, GMO, round % 4 + 1);
  MQSTS *status = CUT(sts, STS, round % 2 + 1);
  char *body = cut("hello", 5), *small = malloc(2);
  MQHOBJ queue;
  MQLONG length;

  DOES(MQOPEN, connection, object, MQOO_INPUT_SHARED | MQOO_OUTPUT, &queue);
  DOES(MQPUT, connection, queue, sent, putting, 5, body);
  GIVES(MQRC_TRUNCATED_MSG_FAILED, MQGET, connection, queue, got, getting, 2, small, &length);
  CHECK(length == 5 && !memcmp(small, "he", 2));
  DOES(MQGET, connection, queue, got, getting, 5, body, &length);
  CHECK(!memcmp(got->MsgId, sent->MsgId, 24) && got->Version == round / 2 % 2 + 1);
  DOES(MQPUT1, connection, object, sent, putting, 5, body);
  GIVES(MQRC_TRUNCATED_MSG_ACCEPTED, MQGET, connection, queue, got, (getting->Options = MQGMO_ACCEPT_TRUNCATED_MSG, getting), 0, NULL, &length);
  DOES(MQSTAT, connection, MQSTAT_TYPE_ASYNC_ERROR, status);
  DOES(MQCLOSE, connection, &queue, MQCO_NONE);
  free(object), free(sent), free(got), free(putting), free(getting), free(status), free(body), free(small);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  connect_in_every_version(argv[1]);
  MQHCONN connection;
  DOES(MQCONN, "QM1", &connection);
  for (int round = 0; round < 4; round++) put_and_get(connection, round);
  DOES(MQDISC, &connection);
  puts("done");
}
