import { parseCredentials } from '../../domain/machine/credentials.js';

test.each(['credentials', 'accessKeyID'])('%s saved as UTF-32 is a problem of the Secret, not a crash', (key) => {
  const data = { [key]: Buffer.from('fffe000041000000', 'hex').toString('base64') };
  expect(parseCredentials(data)).toEqual({ problem: expect.stringMatching(/UTF-32.*save the file as UTF-8/) });
});
