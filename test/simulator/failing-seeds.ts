/**
 * Between sites, a merge of a split session can repeat more than G4 allows. In seed 12, a new subscription gets a message
 * that was acknowledged at another site 0.1 s before it.
 */
export const FAILING_ON_A_BACKBONE = [12, 13, 30]
