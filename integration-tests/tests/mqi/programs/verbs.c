#include <pthread.h>

#include "check.h"

static MQHCONN connection;

static MQHOBJ open_queue(const char *name, MQLONG options) {
  MQOD od = {MQOD_DEFAULT};
  MQHOBJ queue;
  strcpy(od.ObjectName, name);
  DOES(MQOPEN, connection, &od, options, &queue);
  return queue;
}

static void put_text(MQHOBJ queue, char *text) {
  MQMD md = {MQMD_DEFAULT};
  MQPMO pmo = {MQPMO_DEFAULT};
  DOES(MQPUT, connection, queue, &md, &pmo, strlen(text), text);
}

static void mistakes_get_their_reasons(MQHOBJ queue) {
  MQMD md = {MQMD_DEFAULT}, wrong = md;
  MQPMO pmo = {MQPMO_DEFAULT};
  MQGMO gmo = {MQGMO_DEFAULT};
  MQOD od = {MQOD_DEFAULT};
  MQHOBJ other;
  MQHCONN again;
  MQLONG length;
  GIVES(MQRC_ALREADY_CONNECTED, MQCONN, "", &again);
  CHECK(again == connection);
  GIVES(MQRC_Q_MGR_NAME_ERROR, MQCONN, "NOBODY", &again);
  GIVES(MQRC_HCONN_ERROR, MQCMIT, 77);
  GIVES(MQRC_HOBJ_ERROR, MQPUT, connection, 77, &md, &pmo, 0, NULL);
  GIVES(MQRC_MD_ERROR, MQPUT, connection, queue, NULL, &pmo, 0, NULL);
  GIVES(MQRC_PMO_ERROR, MQPUT, connection, queue, &md, &gmo, 0, NULL);
  GIVES(MQRC_BUFFER_ERROR, MQPUT, connection, queue, &md, &pmo, 1, NULL);
  GIVES(MQRC_BUFFER_LENGTH_ERROR, MQGET, connection, queue, &md, &gmo, -1, &md, &length);
  GIVES(MQRC_DATA_LENGTH_ERROR, MQGET, connection, queue, &md, &gmo, 0, NULL, NULL);
  wrong.Version = 3;
  GIVES(MQRC_MD_ERROR, MQPUT, connection, queue, &wrong, &pmo, 0, NULL);
  strcpy(od.ObjectName, "Q");
  GIVES(MQRC_OPTIONS_ERROR, MQOPEN, connection, &od, MQOO_INPUT_SHARED | MQOO_INPUT_EXCLUSIVE, &other);
  GIVES(MQRC_FUNCTION_NOT_SUPPORTED, MQBEGIN, connection, NULL);
  GIVES(MQRC_FUNCTION_NOT_SUPPORTED, MQSUB, connection, NULL, &other, &other);
  GIVES(MQRC_FUNCTION_NOT_SUPPORTED, MQSUBRQ, connection, 1, 1, NULL);
  MQCMIT(connection, NULL, NULL);
}

static void properties_move_between_handle_and_buffer(void) {
  MQCMHO cmho = {MQCMHO_DEFAULT};
  MQSMPO smpo = {MQSMPO_DEFAULT};
  MQIMPO impo = {MQIMPO_DEFAULT};
  MQMHBO mhbo = {MQMHBO_DEFAULT};
  MQBMHO bmho = {MQBMHO_DEFAULT};
  MQPD pd = {MQPD_DEFAULT};
  MQMD md = {MQMD_DEFAULT};
  MQCHARV name = {"table", 0, 0, MQVS_NULL_TERMINATED, MQCCSI_APPL}, all = {"%", 0, 0, 1, MQCCSI_APPL};
  MQHMSG first, second;
  MQLONG twelve = 12, length, type = MQTYPE_STRING;
  char buffer[200], text[8];
  memcpy(md.Format, MQFMT_STRING, 8);
  DOES(MQCRTMH, connection, &cmho, &first);
  DOES(MQCRTMH, connection, &cmho, &second);
  DOES(MQSETMP, connection, first, &smpo, &name, &pd, MQTYPE_INT32, 4, &twelve);
  GIVES(MQRC_PROPERTY_VALUE_TOO_BIG, MQMHBUF, connection, first, &mhbo, &all, &md, 10, buffer, &length);
  CHECK(length == 76);
  DOES(MQMHBUF, connection, first, &mhbo, &all, &md, sizeof buffer, buffer, &length);
  CHECK(!memcmp(md.Format, MQFMT_RF_HEADER_2, 8) && !memcmp(buffer + 40, "<usr><table dt='i4'>12</table></usr>", 36));
  memcpy(buffer + length, "body", 4);
  DOES(MQBUFMH, connection, second, &bmho, &md, length + 4, buffer, &length);
  CHECK(length == 4 && !memcmp(buffer, "body", 4) && !memcmp(md.Format, MQFMT_STRING, 8));
  impo.Options = MQIMPO_CONVERT_TYPE;
  DOES(MQINQMP, connection, second, &impo, &name, &pd, &type, sizeof text, text, &length);
  CHECK(length == 2 && !memcmp(text, "12", 2));
}

static void text_is_converted(void) {
  char target[6];
  MQLONG length;
  DOES(MQXCNVC, connection, MQDCC_FILL_TARGET_BUFFER, 1208, 3, "A\xc3\xa9", 37, 4, target, &length);
  CHECK(length == 4 && !memcmp(target, "\xc1\x51\x40\x40", 4));
  GIVES(MQRC_TARGET_CCSID_ERROR, MQXCNVC, connection, 0, 1208, 1, "A", 9, 4, target, &length);
}

static void put_records_give_each_destination_its_ids(MQHOBJ queue) {
  MQOR names[] = {{"Q", ""}, {"SMALL", "QM1"}};
  struct {
    MQBYTE24 MsgId, CorrelId;
  } records[] = {{"", "first"}, {"", "second"}};
  MQRR results[2];
  MQOD od = {MQOD_DEFAULT};
  MQMD md = {MQMD_DEFAULT};
  MQPMO pmo = {MQPMO_DEFAULT};
  MQGMO gmo = {MQGMO_DEFAULT};
  MQLONG length;
  od.Version = pmo.Version = od.RecsPresent = pmo.RecsPresent = 2;
  od.ObjectRecPtr = names;
  od.ResponseRecPtr = results;
  pmo.PutMsgRecFields = MQPMRF_MSG_ID | MQPMRF_CORREL_ID;
  pmo.PutMsgRecPtr = records;
  DOES(MQPUT1, connection, &od, &md, &pmo, 0, NULL);
  CHECK(od.KnownDestCount == 2 && memcmp(records[0].MsgId, records[1].MsgId, 24));
  DOES(MQGET, connection, queue, &md, &gmo, 0, NULL, &length);
  CHECK(!memcmp(md.MsgId, records[0].MsgId, 24) && !strcmp((char *)md.CorrelId, "first"));
  GIVES(MQRC_MULTIPLE_REASONS, MQPUT1, connection, &od, &md, &pmo, 0, NULL);
  CHECK(results[0].Reason == MQRC_NONE && results[1].Reason == MQRC_Q_FULL && od.InvalidDestCount == 1);
  DOES(MQGET, connection, queue, &md, &gmo, 0, NULL, &length);
}

static void a_short_descriptor_gets_an_extension(MQHOBJ queue) {
  MQMD sent = {MQMD2_DEFAULT}, got = {MQMD_DEFAULT}, again = {MQMD2_DEFAULT};
  MQPMO pmo = {MQPMO_DEFAULT};
  MQGMO gmo = {MQGMO_DEFAULT};
  struct {
    MQMDE extension;
    char body[2];
  } message;
  MQLONG length;
  sent.MsgFlags = MQMF_MSG_IN_GROUP;
  sent.MsgSeqNumber = 7;
  DOES(MQPUT, connection, queue, &sent, &pmo, 2, "hi");
  DOES(MQGET, connection, queue, &got, &gmo, 74, &message, &length);
  CHECK(!memcmp(got.Format, MQFMT_MD_EXTENSION, 8) && message.extension.MsgSeqNumber == 7);
  DOES(MQPUT, connection, queue, &got, &pmo, length, &message);
  DOES(MQGET, connection, queue, &again, &gmo, 2, message.body, &length);
  CHECK(again.MsgSeqNumber == 7 && !memcmp(again.GroupId, sent.GroupId, 24));
}

static char calls[16];

static void note(MQHCONN own, PMQVOID md, PMQVOID gmo, PMQVOID buffer, PMQCBC context) {
  MQCTLO ctlo = {MQCTLO_DEFAULT};
  calls[strlen(calls)] = buffer ? *(char *)buffer : '0' + context->CallType;
  CHECK((md != NULL) == (buffer != NULL) && (gmo != NULL) == (buffer != NULL) && context->CallbackArea == calls);
  if (buffer && *(char *)buffer == 'b') DOES(MQCTL, own, MQOP_STOP, &ctlo);
}

static void callbacks_run_on_the_callers_thread(MQHOBJ queue) {
  MQCBD cbd = {MQCBD_DEFAULT};
  MQMD md = {MQMD_DEFAULT};
  MQGMO gmo = {MQGMO_DEFAULT};
  MQCTLO ctlo = {MQCTLO_DEFAULT};
  MQLONG length;
  char left;
  put_text(queue, "a"), put_text(queue, "b"), put_text(queue, "c");
  GIVES(MQRC_NO_CALLBACKS_ACTIVE, MQCTL, connection, MQOP_START_WAIT, &ctlo);
  cbd.CallbackFunction = note;
  cbd.CallbackArea = calls;
  cbd.Options = MQCBDO_START_CALL | MQCBDO_STOP_CALL | MQCBDO_REGISTER_CALL | MQCBDO_DEREGISTER_CALL;
  DOES(MQCB, connection, MQOP_REGISTER, &cbd, queue, &md, &gmo);
  DOES(MQCTL, connection, MQOP_START_WAIT, &ctlo);
  DOES(MQCB, connection, MQOP_DEREGISTER, &cbd, queue, NULL, NULL);
  CHECK(!strcmp(calls, "31ab24"));
  DOES(MQGET, connection, queue, &md, &gmo, 1, &left, &length);
  CHECK(left == 'c');
}

static void *wait_for_a_message(void *shared) {
  MQOD od = {MQOD_DEFAULT};
  MQMD md = {MQMD_DEFAULT};
  MQGMO gmo = {MQGMO_DEFAULT};
  MQHOBJ queue;
  MQLONG completion, reason, length;
  strcpy(od.ObjectName, "OTHER");
  gmo.Options = MQGMO_WAIT;
  gmo.WaitInterval = MQWI_UNLIMITED;
  do MQOPEN(*(MQHCONN *)shared, &od, MQOO_INPUT_SHARED, &queue, &completion, &reason);
  while (reason == MQRC_CALL_IN_PROGRESS);
  do MQGET(*(MQHCONN *)shared, queue, &md, &gmo, 0, NULL, &length, &completion, &reason);
  while (reason == MQRC_CALL_IN_PROGRESS);
  CHECK(reason == MQRC_NONE);
  return NULL;
}

static void a_busy_handle_can_refuse_to_block(void) {
  MQCNO cno = {MQCNO_DEFAULT};
  MQSTS sts = {MQSTS_DEFAULT};
  MQHCONN shared;
  MQLONG completion, reason;
  pthread_t waiter;
  cno.Options = MQCNO_HANDLE_SHARE_NO_BLOCK;
  DOES(MQCONNX, "QM1", &cno, &shared);
  pthread_create(&waiter, NULL, wait_for_a_message, &shared);
  do MQSTAT(shared, MQSTAT_TYPE_ASYNC_ERROR, &sts, &completion, &reason), sched_yield();
  while (reason == MQRC_NONE);
  CHECK(reason == MQRC_CALL_IN_PROGRESS);
  put_text(open_queue("OTHER", MQOO_OUTPUT), "");
  pthread_join(waiter, NULL);
  DOES(MQDISC, &shared);
}

int main(void) {
  DOES(MQCONN, "", &connection);
  MQHOBJ queue = open_queue("Q", MQOO_INPUT_SHARED | MQOO_OUTPUT);
  mistakes_get_their_reasons(queue);
  properties_move_between_handle_and_buffer();
  text_is_converted();
  put_records_give_each_destination_its_ids(queue);
  a_short_descriptor_gets_an_extension(queue);
  callbacks_run_on_the_callers_thread(queue);
  a_busy_handle_can_refuse_to_block();
  DOES(MQDISC, &connection);
  CHECK(connection == MQHC_UNUSABLE_HCONN);
  puts("done");
}
