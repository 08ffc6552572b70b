/** The data folder cannot be used. The message is one line that says why. */
export class StoreError extends Error {}
