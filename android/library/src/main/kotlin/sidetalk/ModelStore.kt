package sidetalk

import java.io.File
import java.io.IOException
import java.net.HttpURLConnection
import java.net.MalformedURLException
import java.net.URL
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.channels.SendChannel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext

private const val TIMEOUT_MS = 30_000
private const val LOCK_POLL_INTERVAL_MS = 100L
private const val CHUNK_BYTES = 65_536

/**
 * Downloads, lists and removes the models in `directory`.
 *
 * All methods are safe across threads and processes. Failures are [ModelStoreException]s.
 */
class ModelStore(directory: File) {
    private val native = NativeModelStore(directory.absolutePath)

    init {
        configureCacheDirectory()
    }

    /**
     * Returns the model `name`, and downloads it first unless it is installed with this `sha256`. It
     * resumes an interrupted download, and replaces another version only once the new one is verified.
     * `onProgress` runs in the caller's context, and skips updates if it is slow.
     */
    suspend fun download(
        name: String,
        url: String,
        sha256: String,
        onProgress: (DownloadProgress) -> Unit = {},
    ): InstalledModel = coroutineScope {
        val updates = Channel<DownloadProgress>(Channel.CONFLATED)
        val model = async(Dispatchers.IO) { runDownload(name, parseUrl(url), sha256, updates) }
        model.invokeOnCompletion { updates.close() }
        for (progress in updates) onProgress(progress)
        model.await()
    }

    /** Returns the installed models, sorted by name. */
    suspend fun list(): List<InstalledModel> = withContext(Dispatchers.IO) { native.listModels() }

    /** Removes the model `name` and its partial download. An open [Translator] keeps working. */
    suspend fun remove(name: String): Unit = withContext(Dispatchers.IO) { native.removeModel(name.toWellFormed()) }

    private suspend fun runDownload(name: String, url: URL, sha256: String, updates: SendChannel<DownloadProgress>): InstalledModel {
        while (true) {
            native.tryStartDownload(name.toWellFormed(), sha256.toWellFormed())?.use { download ->
                while (true) {
                    download.getInstalledModel()?.let { return it }
                    download.finishRequest(sendRequest(url, download, updates))
                }
            }
            delay(LOCK_POLL_INTERVAL_MS)
        }
    }
}

private fun parseUrl(url: String): URL {
    val parsed = try {
        URL(url)
    } catch (_: MalformedURLException) {
        null
    }
    return parsed?.takeIf { it.protocol in listOf("http", "https") }
        ?: throw ModelStoreException.InvalidArgument("url must be an http or https URL")
}

/** Passes one response to `download`. Returns the connection's error, or null. */
private suspend fun sendRequest(url: URL, download: NativeDownload, updates: SendChannel<DownloadProgress>): String? = coroutineScope {
    val connection = url.openConnection() as HttpURLConnection
    // Disconnecting interrupts a blocking read when the caller is cancelled.
    val disconnection = launch(start = CoroutineStart.UNDISPATCHED) {
        try {
            awaitCancellation()
        } finally {
            connection.disconnect()
        }
    }
    try {
        connection.connectTimeout = TIMEOUT_MS
        connection.readTimeout = TIMEOUT_MS
        connection.useCaches = false
        // Ranges and lengths must refer to the uncompressed file.
        connection.setRequestProperty("Accept-Encoding", "identity")
        download.getRangeHeader()?.let { connection.setRequestProperty("Range", it) }
        with(connection) { download.acceptResponse(responseCode, getHeaderField("Content-Length"), getHeaderField("Content-Range")) }
        val (body, buffer) = connection.inputStream to ByteArray(CHUNK_BYTES)
        for (byteCount in generateSequence { body.read(buffer) }.takeWhile { it >= 0 }) {
            ensureActive()
            updates.trySend(download.writeChunk(buffer.copyOf(byteCount)))
        }
        null
    } catch (error: IOException) {
        error.toString()
    } finally {
        disconnection.cancel()
    }
}
