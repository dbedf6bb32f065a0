import java.io.File
import java.nio.file.Files
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.minutes
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeout
import org.junit.Assume.assumeTrue
import org.junit.Rule
import org.junit.Test
import org.junit.rules.TemporaryFolder
import sidetalk.DownloadProgress
import sidetalk.ModelStore
import sidetalk.ModelStoreException

/** xtask/src/model_server.rs defines the server's paths. */
private val serverUrl = System.getenv("SIDETALK_MODEL_SERVER")
private val starterSha256 = System.getenv("SIDETALK_STARTER_SHA256")
private const val EMPTY_SHA256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

private suspend fun ModelStore.downloadPath(path: String, sha256: String = starterSha256, onProgress: (DownloadProgress) -> Unit = {}) =
    download("starter", "$serverUrl/$path", sha256, onProgress)

/** The process that [ModelStoreTest.killedDownloadResumes] kills. */
fun main(arguments: Array<String>): Unit = runBlocking {
    ModelStore(File(arguments[0])).downloadPath("stall") { println(it.downloadedBytes) }
}

class ModelStoreTest {
    @get:Rule
    val temporaryDirectory = TemporaryFolder()
    private val directory get() = File(temporaryDirectory.root, "my models")

    private fun withStore(test: suspend CoroutineScope.(ModelStore) -> Unit) = runBlocking {
        withTimeout(2.minutes) { test(ModelStore(directory)) }
    }

    private fun listPartialFiles() = directory.listFiles()!!.filter { it.extension == "partial" }

    private suspend fun ModelStore.createPartialFile(): File {
        assertFailsWith<ModelStoreException.DownloadFailed> { downloadPath("cut-without-range") }
        assertEquals(emptyList(), list())
        return listPartialFiles().single()
    }

    private suspend fun ModelStore.assertInstalls(path: String) {
        assertEquals(emptyList(), list())
        val model = downloadPath(path)
        assertEquals(listOf(model), list())
        assertTrue(File(model.path).readBytes().contentEquals(File(starterPath).readBytes()))
        assertEquals(emptyList(), listPartialFiles())
    }

    @Test
    fun downloadsListsAndRemoves() = withStore { store ->
        val (caller, updates) = Thread.currentThread() to mutableListOf<DownloadProgress>()
        val model = store.downloadPath("model") {
            assertEquals(caller, Thread.currentThread())
            updates += it
        }
        val size = File(starterPath).length()
        assertEquals(Triple("starter", starterSha256, size), Triple(model.name, model.sha256, model.sizeBytes))
        assertEquals(DownloadProgress(size, size), updates.last())
        assertContains(greet(model.path), "Morgen")
        assertEquals(model, store.downloadPath("missing"))
        store.remove("starter")
        assertEquals(emptyList(), store.list())
    }

    @Test
    fun cutConnectionsResumeWithinOneCall() = withStore { it.assertInstalls("cut") }

    @Test
    fun failedDownloadResumesAcrossARedirect() = withStore { store ->
        store.createPartialFile()
        assertContains(assertFailsWith<ModelStoreException.DownloadFailed> { store.downloadPath("missing") }.message!!, "404")
        store.assertInstalls("redirect")
    }

    @Test
    fun serverWithoutRangesRestartsTheDownload() = withStore { store ->
        store.createPartialFile()
        store.assertInstalls("without-range")
    }

    @Test
    fun rejectedFileIsDeletedAndTheInstalledVersionIsKept() = withStore { store ->
        val installed = store.downloadPath("model")
        assertFailsWith<ModelStoreException.HashMismatch> { store.downloadPath("model", EMPTY_SHA256) }
        assertEquals(emptyList(), listPartialFiles())
        assertFailsWith<ModelStoreException.InvalidModel> { store.downloadPath("empty", EMPTY_SHA256) }
        assertEquals(listOf(installed), store.list())
    }

    @Test
    fun freeSpaceIsCheckedBeforeWriting() = withStore { store ->
        assertFailsWith<ModelStoreException.InsufficientSpace> { store.downloadPath("huge") }
        assertEquals(emptyList(), listPartialFiles())
    }

    @Test
    fun fullDiskFailsWithoutInstalling() = withStore { store ->
        val fullDevice = File("/dev/full")
        assumeTrue(fullDevice.exists())
        val partialFile = store.createPartialFile().apply { delete() }
        Files.createSymbolicLink(partialFile.toPath(), fullDevice.toPath())
        assertFailsWith<ModelStoreException.InsufficientSpace> { store.downloadPath("model") }
        partialFile.delete()
        store.assertInstalls("model")
    }

    @Test
    fun killedDownloadResumes() = withStore { store ->
        val properties = listOf("java.class.path", "jna.library.path").map { "-D$it=${System.getProperty(it)}" }
        val process = ProcessBuilder(listOf("java") + properties + listOf("ModelStoreTestKt", directory.path)).start()
        try {
            assertTrue(process.inputStream.bufferedReader().lineSequence().any { it.toLong() > 1000 })
            assertEquals(emptyList(), store.list())
        } finally {
            process.destroyForcibly().waitFor()
        }
        store.assertInstalls("range-only")
    }

    @Test
    fun cancelledDownloadResumes() = withStore { store ->
        val started = CompletableDeferred<Unit>()
        val download = launch { store.downloadPath("stall") { if (it.downloadedBytes > 1000) started.complete(Unit) } }
        started.await()
        download.cancelAndJoin()
        store.assertInstalls("range-only")
    }

    @Test
    fun concurrentDownloadsInstallOneFile() = withStore { store ->
        val models = List(3) { async { ModelStore(directory).downloadPath("cut") } }.awaitAll()
        assertEquals(store.list(), models.distinct())
    }

    @Test
    fun malformedArgumentsAreRejected() = withStore { store ->
        val url = "$serverUrl/model"
        for ((name, source, sha256) in listOf(Triple("a/b", url, starterSha256), Triple("a", "model.gguf", starterSha256), Triple("a", url, "abc"))) {
            assertFailsWith<ModelStoreException.InvalidArgument> { store.download(name, source, sha256) }
        }
    }
}
