// What vSphere sends, for tests that answer in its place.

export function envelope(body) {
  return `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:xsd="http://www.w3.org/2001/XMLSchema" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><s:Body>${body}</s:Body></s:Envelope>`;
}

export function answer(content = '', method = '') {
  return {
    status: 200,
    text: envelope(`<${method}Response xmlns="urn:vim25">${content}</${method}Response>`),
  };
}

export function fault(type, message, detail = '') {
  const parts = `<faultstring>${message}</faultstring><detail><${type}Fault xsi:type="${type}">${detail}</${type}Fault></detail>`;
  return { status: 500, text: envelope(`<s:Fault><faultcode>ServerFaultCode</faultcode>${parts}</s:Fault>`) };
}

const MANAGERS = ['rootFolder', 'propertyCollector', 'viewManager', 'sessionManager']
  .map((name) => `<${name} type="Manager">${name}</${name}>`)
  .join('');

const RESULTS = {
  RetrieveServiceContent: `<returnval>${MANAGERS}</returnval>`,
  CreateContainerView: '<returnval type="ContainerView">view-1</returnval>',
};

/** The least that a listing needs as the answer to a call that is not for its objects. */
export function usualAnswer(method) {
  return answer(RESULTS[method], method);
}

export function methodOf(request) {
  return /<(\w+) xmlns="urn:vim25">/.exec(request)[1];
}

/** `properties` holds the XML of each value, by its path. */
export function vmObject(id, properties = {}) {
  const sets = Object.entries(properties).map(
    ([path, value]) => `<propSet><name>${path}</name><val xsi:type="xsd:anyType">${value}</val></propSet>`,
  );
  return `<objects><obj type="VirtualMachine">${id}</obj>${sets.join('')}</objects>`;
}

export function pageOf(objects, token) {
  return `<returnval>${token ? `<token>${token}</token>` : ''}${objects.join('')}</returnval>`;
}
