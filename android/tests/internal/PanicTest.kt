import kotlin.test.assertContains
import kotlin.test.assertFailsWith
import org.junit.Test
import sidetalk.SidetalkException
import sidetalk.awaitTranslation
import sidetalk.triggerPanic

class PanicTest {
    @Test
    fun panicBecomesErrorAndLaterCallsSucceed() = withChat { translator, chat ->
        assertFailsWith<SidetalkException.Internal> { awaitTranslation { triggerPanic(translator.native, it) } }
        assertContains(chat.translate(createMessage("m1", "Good morning!"), "de").text, "Morgen")
    }
}
