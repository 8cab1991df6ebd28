/** The build puts a hash of the whole extension here. */
export const BUILD_ID = "unbuilt";
