/* Calls from a signal handler, and from an exit handler. */
#include <signal.h>
#include <sys/time.h>

#include "check.h"

static MQHCONN connection;
static volatile sig_atomic_t is_refused;

static void put(MQHCONN on, char *text, MQLONG options) {
  MQOD od = {MQOD_DEFAULT};
  MQMD md = {MQMD_DEFAULT};
  MQPMO pmo = {MQPMO_DEFAULT};
  strcpy(od.ObjectName, "Q");
  pmo.Options = options;
  DOES(MQPUT1, on, &od, &md, &pmo, strlen(text), text);
}

static void interrupt(int signal) {
  MQLONG completion, reason;
  (void)signal;
  /* The handle is wrong, so that a signal between two gets does no harm. */
  MQCMIT(0, &completion, &reason);
  is_refused |= reason == MQRC_CALL_IN_PROGRESS;
}

static void finish(void) {
  DOES(MQDISC, &connection);
  DOES(MQCONN, "", &connection);
  put(connection, "second", MQPMO_SYNCPOINT);
  DOES(MQCMIT, connection);
  DOES(MQDISC, &connection);
}

int main(void) {
  MQOD od = {MQOD_DEFAULT};
  MQMD md = {MQMD_DEFAULT};
  MQGMO gmo = {MQGMO_DEFAULT};
  MQHOBJ queue;
  MQLONG length;
  struct itimerval soon = {{0, 0}, {0, 100000}};
  DOES(MQCONN, "", &connection);
  strcpy(od.ObjectName, "Q");
  DOES(MQOPEN, connection, &od, MQOO_INPUT_SHARED, &queue);
  gmo.Options = MQGMO_WAIT;
  gmo.WaitInterval = 500;
  signal(SIGALRM, interrupt);
  for (int tries = 0; !is_refused; tries++) {
    CHECK(tries < 20);
    setitimer(ITIMER_REAL, &soon, NULL);
    GIVES(MQRC_NO_MSG_AVAILABLE, MQGET, connection, queue, &md, &gmo, 0, NULL, &length);
  }
  atexit(finish);
  put(connection, "first", MQPMO_SYNCPOINT);
}
