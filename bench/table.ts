/** Prints rows in columns: the first aligned left, the figures right. */
export function printTable(rows: string[][]): void {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0))
  for (const row of rows) {
    const cells = row.map((cell, column) => (column === 0 ? cell.padEnd(width(0)) : cell.padStart(width(column))))
    console.log(`  ${cells.join('   ')}`)
  }
}
