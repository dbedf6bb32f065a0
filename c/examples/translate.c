// Translates a text, and then streams a chat message. Usage: translate [MODEL]

#include <sidetalk.h>
#include <stdio.h>
#include <stdlib.h>

static void exit_on_error(SidetalkError *error) {
  if (error) {
    fprintf(stderr, "error: %s\n", error->message);
    sidetalk_error_free(error);
    exit(EXIT_FAILURE);
  }
}

int main(int argc, char **argv) {
  SidetalkError *error;
  SidetalkTranslator *translator = argc > 1 ? sidetalk_translator_open(argv[1], NULL, &error)
                                            : sidetalk_translator_open_starter(NULL, &error);
  exit_on_error(error);

  SidetalkUpdate *result = sidetalk_translate(translator, "Good morning!", "en", "de", &error);
  exit_on_error(error);
  puts(result->translations[0].text);
  sidetalk_update_free(result);

  SidetalkConversation *chat = sidetalk_conversation_create(translator, NULL, &error);
  exit_on_error(error);
  SidetalkMessage message = {.id = "m1", .speaker = "ana", .text = "Wo ist der Bahnhof?"};
  SidetalkCall *call = sidetalk_conversation_submit_stream(chat, &message, "en", NULL, &error);
  exit_on_error(error);
  for (bool is_final = false; !is_final;) {
    SidetalkUpdate *update = sidetalk_call_wait(call, -1, &error);
    exit_on_error(error);
    is_final = update->is_final;
    if (is_final) {
      puts(update->translations[0].text);
    } else {
      printf("... %s%s\n", update->settled, update->tentative);
    }
    sidetalk_update_free(update);
  }

  sidetalk_call_free(call);
  sidetalk_conversation_free(chat);
  sidetalk_translator_free(translator);
  return EXIT_SUCCESS;
}
