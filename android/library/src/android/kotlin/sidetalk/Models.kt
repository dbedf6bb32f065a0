package sidetalk

import android.content.Context
import android.content.res.AssetManager
import java.io.File
import java.io.IOException
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.withContext

/** Memory-maps a model directly from the APK. The app's build must have `noCompress += "gguf"`. */
suspend fun Translator.Companion.open(
    assets: AssetManager,
    name: String,
    threads: Int? = null,
    device: Device = Device.CPU,
    placement: Placement = Placement.WHOLE,
): Translator =
    withContext(Dispatchers.IO) {
        val asset = try {
            assets.openFd(name)
        } catch (cause: IOException) {
            throw SidetalkException.UnreadableModel("the asset $name is missing or compressed: ${cause.message}")
        }
        asset.use { Translator.open(it.parcelFileDescriptor.fd, it.startOffset, it.length, threads, device, placement) }
    }

/** Opens the English-German model of the artifact `sidetalk:sidetalk-starter`. */
suspend fun Translator.Companion.starter(context: Context, threads: Int? = null): Translator =
    open(context.assets, "sidetalk-starter/starter.gguf.jet", threads)

/** Returns the store in the app's private storage, which backups exclude. */
fun ModelStore(context: Context): ModelStore = ModelStore(File(context.noBackupFilesDir, "sidetalk-models"))
