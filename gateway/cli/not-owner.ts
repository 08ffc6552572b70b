export function notOwner(folder: string): Error {
  return new Error(`the data folder ${folder} belongs to another account. Run the command as that one, with sudo -u.`)
}
