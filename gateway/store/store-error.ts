/** The data folder cannot be used. The message is one line that says why. */
export class StoreError extends Error {}

/** Another process holds the data folder's lock, and may soon let go of it. */
export class FolderInUseError extends StoreError {}
