import com.sun.jna.NativeLibrary
import java.io.File
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import org.junit.Test
import sidetalk.Device
import sidetalk.DeviceStatus
import sidetalk.Integrity
import sidetalk.Options
import sidetalk.SidetalkException
import sidetalk.TextSpan
import sidetalk.Translator

/** `Superseded` and `Closed` are in [ConcurrencyTest]. */
class ErrorTest {
    private val hello = createMessage("m1", "😀 Good morning!")

    @Test
    fun embeddedModelOpensOnlyAtItsOffset() = withChat { _, _ ->
        val model = File(starterPath).readBytes()
        val archive = File.createTempFile("sidetalk", ".apk").apply { writeBytes(ByteArray(12) + model) }
        // The JVM, unlike Android, does not expose file descriptors.
        val libc = NativeLibrary.getInstance("c")
        val descriptor = libc.getFunction("open").invokeInt(arrayOf<Any>(archive.path, 0))
        archive.delete()
        val length = model.size.toLong()
        assertFailsWith<SidetalkException.InvalidModel> { Translator.open(descriptor, 8, length) }
        assertFailsWith<SidetalkException.InvalidArgument> { Translator.open(descriptor, 11, length) }
        Translator.open(descriptor, 12, length).use {
            libc.getFunction("close").invokeInt(arrayOf(descriptor))
            assertContains(it.conversation().translate(hello, "de").text, "Morgen")
        }
    }

    @Test
    fun errorsNameTheirCause() = withChat { translator, chat ->
        suspend fun captureError(call: suspend () -> Unit) = assertFailsWith<SidetalkException> { call() }.toString()
        val cases = listOf(
            captureError { Translator.open("missing.gguf") } to "UnreadableModel: .*missing.gguf",
            captureError { Translator.open(starterPath, threads = 0) } to "InvalidArgument: .*threads",
            captureError { Translator.open(starterPath, device = Device.VULKAN) } to "GpuFailed: .*vulkan",
            captureError { chat.translate(hello, "ja") } to "UnsupportedLanguage: .*\"ja\"",
            captureError { chat.translate(hello, "German") } to "InvalidArgument: .*German",
            captureError { chat.translate(hello, "de", Options(beam = -1)) } to "InvalidArgument: .*beam",
            captureError { chat.translate(hello.copy(keepSpans = listOf(TextSpan(1, 4))), "de") } to "InvalidArgument: keepSpans",
            captureError { chat.translate(hello.copy(text = "a".repeat(2 shl 20)), "de") } to "InvalidArgument: .*limit",
            captureError { chat.delete("\uD83D") } to "InvalidArgument: .*surrogate",
            captureError { translator.resume("{") } to "InvalidSnapshot: .*corrupt",
            captureError { chat.translate(createMessage("m1", longText), "de", Options(timeLimitMs = 20)) } to "TimedOut",
        )
        cases.forEach { (error, pattern) -> assertContains(error, Regex(pattern)) }
    }

    @Test
    fun autoDeviceFallsBackToCpuWithReason() = withChat { translator, _ ->
        assertEquals(DeviceStatus.OnCpu, translator.deviceStatus)
        assertEquals(emptyList(), Translator.gpus())
        Translator.open(starterPath, device = Device.AUTO).use {
            it.leaveGpu()
            it.resumeGpu()
            assertContains(it.conversation().translate(hello, "de").text, "Morgen")
            assertEquals(DeviceStatus.FellBack("this build has no GPU back end"), it.deviceStatus)
        }
    }

    @Test
    fun corruptModelFailsToVerifyAndToOpen() = withChat { _, _ ->
        val path = System.getenv("SIDETALK_CHECKSUMMED_MODEL")
        assertEquals(Integrity.INTACT, Translator.verify(path))
        val bytes = File(path).readBytes().apply { this[size / 2]++ }
        val file = File.createTempFile("sidetalk", ".gguf").apply { deleteOnExit() }.apply { writeBytes(bytes) }
        assertFailsWith<SidetalkException.InvalidModel> { Translator.verify(file.path) }
        assertFailsWith<SidetalkException.InvalidModel> { Translator.open(file.path) }
    }
}
