// Tests of every function, for AddressSanitizer. Usage: api MODEL CORRUPT_MODEL

#define _POSIX_C_SOURCE 200809L
#undef NDEBUG
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <sidetalk.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LIST(...) \
  ((SidetalkStringList){(const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)})

static _Thread_local SidetalkError *error;
static SidetalkTranslator *translator;

// Asserts that the last function failed with `name` and a message that contains `cause`.
#define ASSERT_FAILS(result, name, cause)                                                \
  do {                                                                                   \
    assert(!(result) && error);                                                          \
    assert(error->code == SIDETALK_ERROR_CODE_##name && strstr(error->message, cause)); \
    sidetalk_error_free(error);                                                          \
  } while (0)

static SidetalkUpdate *finish_call(SidetalkCall *call) {
  assert(call && !error);
  SidetalkUpdate *update = sidetalk_call_wait(call, -1, &error);
  sidetalk_call_free(call);
  return update;
}

static bool consume_string(char *string, const char *expected) {
  bool is_found = strstr(string, expected);
  sidetalk_string_free(string);
  return is_found;
}

// Returns a call that stays queued until the translator leaves the background.
static SidetalkCall *submit_paused_message(SidetalkConversation *chat) {
  sidetalk_translator_set_background(translator, true);
  SidetalkMessage message = {"paused", "ana", "The house is old.", "en", "{\"seq\": 1}"};
  return sidetalk_conversation_submit_message(chat, &message, LIST("de"), "{\"backfill\": true}", &error);
}

static void test_model_files(const char *path, const char *corrupt_path) {
  assert(sidetalk_verify_model(path, &error) && !error);
  ASSERT_FAILS(sidetalk_verify_model(corrupt_path, &error), INVALID_MODEL, "checksum");
  ASSERT_FAILS(sidetalk_translator_open(corrupt_path, NULL, &error), INVALID_MODEL, "checksum");
  ASSERT_FAILS(sidetalk_translator_open("absent.gguf", NULL, &error), UNREADABLE_MODEL, "absent");
  int descriptor = open(path, O_RDONLY);
  SidetalkTranslator *mapped = sidetalk_translator_open_descriptor(
      descriptor, 0, lseek(descriptor, 0, SEEK_END), "{\"threads\": 1}", &error);
  close(descriptor);
  assert(consume_string(sidetalk_translator_get_info(mapped, &error), "\"threads\":1"));
  sidetalk_translator_free(mapped);
}

static void test_invalid_arguments(void) {
  ASSERT_FAILS(sidetalk_translate(NULL, "a", "en", "de", &error), INVALID_ARGUMENT, "translator is NULL");
  ASSERT_FAILS(sidetalk_translate(translator, NULL, "en", "de", &error), INVALID_ARGUMENT, "text is NULL");
  ASSERT_FAILS(sidetalk_translate(translator, "\xff", "en", "de", &error), INVALID_ARGUMENT, "UTF-8");
  ASSERT_FAILS(sidetalk_translate(translator, "Hi", "en", "ja", &error), UNSUPPORTED_LANGUAGE, "ja");
  ASSERT_FAILS(sidetalk_translator_submit_texts(translator, LIST("a", NULL), "en", LIST("de"), NULL, &error),
               INVALID_ARGUMENT, "texts[1]");
  ASSERT_FAILS(sidetalk_translator_open_starter("{\"thread\": 1}", &error), INVALID_ARGUMENT, "`thread`");
  ASSERT_FAILS(sidetalk_translator_open_starter("{\"threads\": \"secret\"}", &error), INVALID_ARGUMENT,
               "invalid type: string, expected");
  ASSERT_FAILS(sidetalk_translator_submit_benchmark(translator, "x", 1, &error), INVALID_ARGUMENT, "bulk");
  ASSERT_FAILS(sidetalk_conversation_create(translator, "{", &error), INVALID_SNAPSHOT, "");
  ASSERT_FAILS(sidetalk_set_cache_directory(NULL, &error), INVALID_ARGUMENT, "path");
  assert(!sidetalk_call_wait(NULL, 0, NULL) && sidetalk_conversation_delete_message(NULL, "a", NULL) == -1);
  sidetalk_call_free(NULL), sidetalk_conversation_free(NULL), sidetalk_translator_free(NULL);
  sidetalk_error_free(NULL), sidetalk_string_free(NULL), sidetalk_update_free(NULL);
}

static void *test_texts(void *unused) {
  SidetalkUpdate *update = finish_call(sidetalk_translator_submit_texts(
      translator, LIST("The house is very old.", "Guten Morgen, wie geht es dir?"), NULL, LIST("de", "en"), NULL,
      &error));
  const SidetalkTranslation *results = update->translations;
  assert(update->is_final && update->translation_count == 4);
  assert(strstr(results[0].text, "Haus") && !strcmp(results[0].from, "en") && !strcmp(results[0].to, "de"));
  assert(results[1].status == SIDETALK_STATUS_UNCHANGED && results[2].status == SIDETALK_STATUS_UNCHANGED);
  assert(results[3].status == SIDETALK_STATUS_TRANSLATED && strstr(results[3].text, "morning"));
  sidetalk_update_free(update);
  return unused;
}

static void test_concurrent_calls(void) {
  pthread_t threads[4];
  for (int index = 0; index < 4; index++) assert(!pthread_create(&threads[index], NULL, test_texts, NULL));
  for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
}

static void test_conversation(void) {
  SidetalkConversation *chat = sidetalk_conversation_create(translator, NULL, &error);
  assert(sidetalk_conversation_set_languages(chat, LIST("de", "en"), &error));
  assert(sidetalk_conversation_set_glossary(chat, "de", "{\"house\": \"Palast\"}", &error));
  SidetalkMessage message = {"m1", "ana", "🙂 The house is old.", "en",
                             "{\"entities\": [{\"span\": {\"start\": 0, \"end\": 2}, \"kind\": \"code\"}]}"};
  SidetalkUpdate *update = finish_call(sidetalk_conversation_submit_preview(chat, &message, "de", NULL, &error));
  assert(strstr(update->translations[0].text, "Palast"));
  assert(strstr(update->translations[0].json, "{\"start\":0,\"end\":2}"));
  assert(sidetalk_conversation_delete_message(chat, "m1", &error) == 0);
  sidetalk_update_free(update);

  update = finish_call(sidetalk_conversation_submit_message(chat, &message, LIST("de"), "{\"max_tokens\": 2}", &error));
  const SidetalkTranslation *result = update->translations;
  assert(strstr(result->warnings, "truncated"));
  message.id = "m2";
  assert(sidetalk_conversation_restore_message(chat, &message, "de", result->text, result->warnings, &error));
  sidetalk_update_free(update);

  char *snapshot = sidetalk_conversation_create_snapshot(chat, &error);
  SidetalkConversation *copy = sidetalk_conversation_create(translator, snapshot, &error);
  assert(consume_string(snapshot, "The house is old."));
  assert(sidetalk_conversation_remove_speaker(copy, "ana", &error) == 2);
  sidetalk_conversation_free(copy);
  sidetalk_conversation_free(chat);
}

typedef struct {
  atomic_int count;
  pthread_t thread;
} Notifications;

static void count_notification(void *user_data) {
  Notifications *notifications = user_data;
  if (notifications->count++ == 0) notifications->thread = pthread_self();
  assert(pthread_equal(notifications->thread, pthread_self()));
}

static void test_stream_notifies_on_one_thread(void) {
  SidetalkConversation *chat = sidetalk_conversation_create(translator, NULL, &error);
  SidetalkMessage message = {"m1", "ana", "The house is old. The garden is very large.", "en", "{\"seq\": 1}"};
  sidetalk_translator_set_background(translator, true);
  SidetalkCall *call = sidetalk_conversation_submit_stream(chat, &message, "de", "{\"backfill\": true}", &error);
  Notifications notifications = {0};
  sidetalk_call_set_notifier(call, count_notification, &notifications);
  assert(!sidetalk_call_wait(call, 1, &error) && !error);
  sidetalk_translator_set_background(translator, false);
  SidetalkUpdate *update;
  while (update = sidetalk_call_wait(call, -1, &error), !update->is_final) {
    assert(update->settled && update->tentative && update->translation_count == 0);
    sidetalk_update_free(update);
  }
  assert(strstr(update->translations[0].text, "Garten") && notifications.count > 3);
  ASSERT_FAILS(sidetalk_call_wait(call, -1, &error), INVALID_ARGUMENT, "finished");
  sidetalk_update_free(update);
  sidetalk_call_free(call);
  sidetalk_conversation_free(chat);
}

static void test_other_calls(void) {
  const SidetalkStringList no_languages = {0};
  assert(consume_string(sidetalk_translator_detect_language(translator, "Wo ist der Bahnhof?", no_languages, &error), "de"));
  assert(!sidetalk_translator_detect_language(translator, "123", no_languages, &error) && !error);
  SidetalkUpdate *update = finish_call(sidetalk_translator_submit_benchmark(translator, "message", 1, &error));
  assert(strstr(update->report_json, sidetalk_get_version()) && strstr(update->report_json, "\"cpu\""));
  sidetalk_update_free(update);
  sidetalk_translator_release_memory(translator);
}

// Frees the translator before its conversation and call.
static void test_interrupted_calls(void) {
  SidetalkConversation *chat = sidetalk_conversation_create(translator, NULL, &error);
  SidetalkCall *call = submit_paused_message(chat);
  sidetalk_call_cancel(call);
  ASSERT_FAILS(finish_call(call), CANCELLED, "cancelled");
  call = submit_paused_message(chat);
  sidetalk_conversation_delete_message(chat, "paused", &error);
  ASSERT_FAILS(finish_call(call), SUPERSEDED, "deleted");
  call = submit_paused_message(chat);
  sidetalk_translator_free(translator);
  ASSERT_FAILS(finish_call(call), CLOSED, "closed");
  ASSERT_FAILS(sidetalk_conversation_create_snapshot(chat, &error), CLOSED, "closed");
  sidetalk_conversation_free(chat);
}

int main(int argc, char **argv) {
  assert(argc == 3);
  translator = sidetalk_translator_open(argv[1], NULL, &error);
  test_model_files(argv[1], argv[2]);
  test_invalid_arguments();
  test_concurrent_calls();
  test_conversation();
  test_stream_notifies_on_one_thread();
  test_other_calls();
  test_interrupted_calls();
  puts("the C API tests passed");
}
